import { asOrdinaryCalls, hostedCallsIn } from "../contract/hostedCalls.js"
import type { Message, OutputPart, ToolCallPart, ToolResultPart } from "../contract/Message.js"
import { approved } from "../contract/ModelAdapter.js"
import { type ToolResult, toolResultText } from "../contract/Tool.js"

const ranUnseen: ToolResult = { status: "completed", output: "This call was run. Its output is not known." }

/** Another provider's own call is shown as an ordinary one if it may have acted. Its handoffs lead nowhere here. */
const isShown = ({ native, name }: ToolCallPart, result: ToolResult | undefined): boolean => {
  if (native === undefined) return true
  if (result === undefined || result.status === "denied") return false
  // A subagent counts as a read, and may have written before it failed.
  return native.effect === "read" ? !name.startsWith("transfer_to_") : result.status !== "failed"
}

const callsIn = (content: ReadonlyArray<OutputPart>): Array<ToolCallPart> =>
  content.filter((part) => part.type === "tool-call")

const portable = (content: ReadonlyArray<OutputPart>, after: Message | undefined): Array<OutputPart> => {
  const results = after?.role === "tool" ? after.content : []
  const shown = new Set(callsIn(content).filter((call, index) => isShown(call, results[index]?.result)))
  return content.flatMap((part): Array<OutputPart> => {
    if (part.type === "reasoning" || part.type === "native") return []
    if (part.type !== "tool-call") return part.text === "" ? [] : [{ type: part.type, text: part.text }]
    const { extensions: _, native: __, ...call } = part
    return shown.has(part) ? [call] : []
  })
}

/** The result of a hosted call is only its approval. Its output comes with the next response. */
const withOutput = (part: ToolResultPart, after: Message | undefined): ToolResultPart => {
  if (toolResultText(part.result) !== toolResultText(approved)) return part
  const ran = hostedCallsIn(after?.role === "assistant" ? after.content : []).find(({ askedAs }) => askedAs === part.id)
  return { ...part, result: ran?.result ?? ranUnseen }
}

/** What `origin` may see of the message at a place. */
const adapt = (messages: ReadonlyArray<Message>, place: number, origin: string): Array<Message> => {
  const [before, message, after] = [messages[place - 1], messages[place], messages[place + 1]]
  if (message?.role === "assistant" && message.origin !== origin) {
    const { extensions: _, ...rest } = message
    const content = portable(message.content, after)
    return [...asOrdinaryCalls(message.content), ...(content.length === 0 ? [] : [{ ...rest, content }])]
  }
  if (message?.role === "tool" && before?.role === "assistant" && before.origin !== origin) {
    const calls = callsIn(before.content)
    const content = message.content.flatMap((part, index) => {
      const call = calls[index]
      if (call?.native === undefined) return part
      return isShown(call, part.result) ? withOutput(part, after) : []
    })
    return content.length === 0 ? [] : [{ ...message, content }]
  }
  return message ? [message] : []
}

/** The conversation, and the one place that adapts it to a provider. Each message is adapted once for each. */
export class History {
  readonly #messages: Array<Message>
  readonly #prompts = new Map<string, { readonly messages: Array<Message>; adapted: number }>()

  constructor(instructions: string, transcript: ReadonlyArray<Message>) {
    this.#messages = instructions === "" ? [...transcript] : [{ role: "system", content: instructions }, ...transcript]
  }

  get last(): Message | undefined {
    return this.#messages.at(-1)
  }

  /** How many responses in a row have come since the last task or result. */
  get trailingResponses(): number {
    return this.#messages.length - 1 - this.#messages.findLastIndex((message) => message.role !== "assistant")
  }

  add(message: Message): void {
    this.#messages.push(message)
  }

  promptFor(origin: string): ReadonlyArray<Message> {
    const prompt = this.#prompts.get(origin) ?? { messages: [], adapted: 0 }
    this.#prompts.set(origin, prompt)
    while (prompt.adapted < this.#messages.length)
      prompt.messages.push(...adapt(this.#messages, prompt.adapted++, origin))
    return prompt.messages.slice()
  }
}
