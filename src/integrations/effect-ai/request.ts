import * as Prompt from "@effect/ai/Prompt"
import * as AiTool from "@effect/ai/Tool"
import * as Toolkit from "@effect/ai/Toolkit"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Attachment } from "../../contract/Attachment.js"
import type { OutputPart, TextPart, ToolCallPart, UserMessage } from "../../contract/Message.js"
import type { ModelCall } from "../../contract/ModelAdapter.js"
import type { ToolSpec } from "../../contract/Tool.js"
import { historyTranslator, nativeState, type WireCall, type WireResult } from "../../wire/history.js"
import { instructionsOf } from "../../wire/input.js"
import { type Media, resultsApart } from "../../wire/resultContent.js"
import { Metadata } from "./metadata.js"

const userPart = (part: TextPart | Attachment): Prompt.UserMessagePart => {
  if (part.type === "text") return Prompt.makePart("text", { text: part.text })
  const data = part.url === undefined ? Buffer.from(part.data ?? "", "base64") : new URL(part.url)
  return Prompt.makePart("file", { mediaType: part.mediaType, fileName: part.filename, data })
}

const userMessage = ({ content }: UserMessage): Prompt.Message =>
  Prompt.makeMessage("user", { content: content.map(userPart) })

const assistantParts = (
  part: OutputPart,
  wireCall: (part: ToolCallPart) => WireCall
): ReadonlyArray<Prompt.AssistantMessagePart> => {
  // It was a part's metadata, and providers give both the same shape.
  const options = nativeState(Metadata, part) as Prompt.ProviderOptions | undefined
  switch (part.type) {
    case "native":
      return []
    case "reasoning":
      return [Prompt.makePart("reasoning", { text: part.text, options })]
    case "tool-call": {
      const { id, name, input } = wireCall(part)
      return [Prompt.makePart("tool-call", { id, name, params: input, providerExecuted: false, options })]
    }
    default:
      return part.text.trim() === "" ? [] : [Prompt.makePart("text", { text: part.text, options })]
  }
}

const resultPart = ({ id, result, call }: WireResult, text: string | undefined): Prompt.ToolResultPart =>
  Prompt.makePart("tool-result", {
    id,
    name: call?.name ?? "",
    isFailure: result.status !== "completed",
    result: result.status === "completed" && !result.attachments?.length ? result.output : text,
    providerExecuted: false
  })

// What both OpenAI and Anthropic take.
const media: Media = { images: true, pdfs: "always", maxImageLength: 5 * 1024 * 1024 }

const history = historyTranslator<Prompt.Message>({
  // The server behind a LanguageModel is unknown, so ids keep to what both OpenAI and Anthropic take.
  idPattern: /^[\w-]{1,40}$/,
  user: (message) => [userMessage(message)],
  assistant: (message, wireCall) => {
    const content = message.content.flatMap((part) => assistantParts(part, wireCall))
    // Reasoning that nothing follows is refused when it is sent back.
    while (content.at(-1)?.type === "reasoning") content.pop()
    return content.length === 0 ? [] : [Prompt.makeMessage("assistant", { content })]
  },
  results: (results) => {
    const { texts, following } = resultsApart(results, media)
    const content = results.map((result, index) => resultPart(result, texts[index]))
    return [Prompt.makeMessage("tool", { content }), ...following.map(userMessage)]
  }
})

/** `streamText` takes no response format, so an output schema is asked for in words. The harness checks the answer. */
export const promptOf = (call: ModelCall): Prompt.Prompt => {
  const content = instructionsOf(call, call.outputSchema)
  const system = content === "" ? [] : [Prompt.makeMessage("system", { content })]
  return Prompt.fromMessages([...system, ...history(call.prompt)])
}

// Any object passes, since the harness validates input itself and lets the model correct it.
const anyObject = Schema.Struct({}, Schema.Record({ key: Schema.String, value: Schema.Unknown }))

const toolOf = ({ name, description, inputSchema }: ToolSpec) =>
  AiTool.make(name, { description }).setParameters(anyObject.annotations({ jsonSchema: inputSchema }))

export type Offered = Toolkit.WithHandler<Record<string, ReturnType<typeof toolOf>>>

export const toolkitOf = (specs: ReadonlyArray<ToolSpec>): Offered => ({
  tools: Toolkit.make(...specs.map(toolOf)).tools,
  handle: () => Effect.dieMessage("Tools run in the harness, never in the LanguageModel")
})
