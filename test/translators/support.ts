import {
  type AnthropicOptions,
  anthropicAdapter,
  type ChatCompletionsOptions,
  chatCompletionsAdapter,
  type ModelCall,
  type ModelCandidate,
  ModelError,
  type ResponsesOptions,
  responsesAdapter,
  type WireAdapter
} from "effect-harness/model/adapters"
import type { AssistantMessage, Delta, Message, OutputPart } from "../../src/contract/Message.js"
import type { ToolResult, ToolSpec } from "../../src/contract/Tool.js"

export const adapters = {
  "chat-completions": chatCompletionsAdapter,
  responses: responsesAdapter,
  messages: anthropicAdapter
}
export type Api = keyof typeof adapters
export const apis = Object.keys(adapters) as Array<Api>

export const user = (text: string): Message => ({ role: "user", content: [{ type: "text", text }] })
export const assistant = (...content: Array<OutputPart>): AssistantMessage => ({ role: "assistant", content })
export const toolCall = (id: string, name = "lookup"): OutputPart => ({ type: "tool-call", id, name, input: { a: 1 } })

/** A candidate as the loop puts it in the next prompt. */
export const replayed = ({ output, finishReason, extensions }: ModelCandidate): AssistantMessage => ({
  role: "assistant",
  content: output,
  finishReason,
  extensions
})

export const callsOf = (parts: ReadonlyArray<OutputPart>) => parts.filter((part) => part.type === "tool-call")

export const resultsFor = (message: AssistantMessage, result: ToolResult = { status: "completed", output: "ok" }) =>
  ({
    role: "tool",
    content: callsOf(message.content).map(({ id, name }) => ({ type: "tool-result", id, name, result }))
  }) satisfies Message

export const answered = (message: AssistantMessage): Array<Message> => [message, resultsFor(message)]

export const lookup: ToolSpec = {
  name: "lookup",
  description: "Looks",
  inputSchema: { type: "object" },
  effect: "read"
}

export const hello: ModelCall = { model: { id: "m" }, prompt: [user("Hello")], tools: [] }

export const ask = async (adapter: WireAdapter, call: Partial<ModelCall> = {}, deltas: Array<Delta> = []) => {
  const onDeltas = (batch: ReadonlyArray<Delta>) => void deltas.push(...batch)
  const answer = await adapter({ ...hello, ...call }, { signal: new AbortController().signal, onDeltas })
  if (!("output" in answer)) throw new Error("Expected a candidate, but the answer was deferred")
  return answer
}

export const read = (api: Api, sent: unknown, deltas?: Array<Delta>) =>
  ask(
    adapters[api](async () => sent),
    {},
    deltas
  )

export const failure = async (attempt: Promise<unknown>): Promise<ModelError> => {
  const outcome = await attempt.catch((error) => error)
  if (outcome instanceof ModelError) return outcome
  throw new Error(`Expected a ModelError, but got ${JSON.stringify(outcome)}`)
}

export const okBodies = {
  "chat-completions": { choices: [{ message: { content: "Hi" }, finish_reason: "stop" }] },
  responses: { status: "completed", output: [{ type: "message", content: [{ type: "output_text", text: "Hi" }] }] },
  messages: { content: [{ type: "text", text: "Hi" }], stop_reason: "end_turn" }
}

type AnyOptions = Omit<ChatCompletionsOptions & ResponsesOptions & AnthropicOptions, "send">

/** The request for a call, as it goes over the wire. */
export const requestFor = async (api: Api, call: Partial<ModelCall>, options: AnyOptions = {}) => {
  let json = ""
  const send = async (body: object) => {
    json = JSON.stringify(body)
    return okBodies[api]
  }
  await ask(adapters[api]({ ...options, send }), call)
  return JSON.parse(json)
}

export const frame = (event: object | string): string => {
  if (typeof event === "string") return `data: ${event}\n\n`
  return `${"type" in event ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`
}

/** A response that arrives in exactly these pieces. */
export const inPieces = (pieces: ReadonlyArray<string | Uint8Array>, init: ResponseInit = {}): Response => {
  let next = 0
  const body = new ReadableStream({
    pull: (controller) => {
      const piece = pieces[next++]
      if (piece === undefined) controller.close()
      else controller.enqueue(typeof piece === "string" ? new TextEncoder().encode(piece) : piece)
    }
  })
  return new Response(body, init)
}

export const sse = (events: ReadonlyArray<object | string>): Response => inPieces(events.map(frame))

export async function* iterable(events: ReadonlyArray<object | string>) {
  yield* events.filter((event) => typeof event !== "string")
}

export const chunk = (delta: object, finish_reason: string | null = null) => ({
  choices: [{ index: 0, delta, finish_reason }]
})

export const joined = (deltas: ReadonlyArray<Delta>, kind: Delta["kind"]): string =>
  deltas.reduce((text, delta) => (delta.kind === kind ? text + delta.text : text), "")
