import type { Attachment } from "../../contract/Attachment.js"
import type { Message, OutputPart, TextPart, ToolCallPart, UserMessage } from "../../contract/Message.js"
import { modelError } from "../../wire/errors.js"
import { historyTranslator, nativeState, type WireCall } from "../../wire/history.js"
import { filenameOf, inlineTextOf } from "../../wire/input.js"
import { type Media, resultsApart } from "../../wire/resultContent.js"
import { Custom, type LanguageModel, Metadata, type SupportedUrls } from "./specification.js"

interface Part {
  readonly type?: unknown
  readonly [field: string]: unknown
}

export interface PromptMessage {
  readonly role: Message["role"]
  readonly content: ReadonlyArray<Part>
}

// What Gemini, Claude and OpenAI's models all take.
const media: Media = { images: true, pdfs: "always", maxImageLength: 5 * 1024 * 1024 }

const assistantParts = (part: OutputPart, wireCall: (part: ToolCallPart) => WireCall): ReadonlyArray<Part> => {
  const providerOptions = nativeState(Metadata, part)
  switch (part.type) {
    case "native":
      return Custom.readAll(part)
    case "reasoning":
      return [{ type: "reasoning", text: part.text, providerOptions }]
    case "tool-call": {
      const { id, name, input } = wireCall(part)
      return [{ type: "tool-call", toolCallId: id, toolName: name, input, providerOptions }]
    }
    default:
      return part.text.trim() === "" && !providerOptions ? [] : [{ type: "text", text: part.text, providerOptions }]
  }
}

/** Translates conversations for one model, leaving out system messages. */
export const promptTranslator = (
  model: LanguageModel,
  supportedUrls: SupportedUrls = {}
): ((prompt: ReadonlyArray<Message>) => Array<PromptMessage>) => {
  // `ai` would download the others. A harness that did could be made to read its own network.
  const canFetch = ({ url, mediaType }: Attachment): boolean =>
    url === undefined ||
    Object.entries(supportedUrls).some(
      ([type, patterns]) =>
        mediaType.toLowerCase().startsWith(type.toLowerCase().replace(/^\*.*|\*$/, "")) &&
        patterns.some((pattern) => url.toLowerCase().search(pattern) >= 0)
    )

  const userPart = (part: TextPart | Attachment): Part => {
    if (part.type === "text") return { type: "text", text: part.text }
    const text = inlineTextOf(part)
    if (text !== undefined) return { type: "text", text }
    const { mediaType, url, data } = part
    if (!canFetch(part)) {
      throw modelError("invalid_request", `${model.modelId} cannot fetch this ${mediaType} by URL: attach its data`)
    }
    const v4 = url === undefined ? { type: "data", data } : { type: "url", url: new URL(url) }
    const filename = part.type === "file" ? filenameOf(part) : undefined
    return { type: "file", mediaType, filename, data: model.specificationVersion === "v4" ? v4 : (v4.url ?? data) }
  }

  const user = ({ content }: UserMessage): PromptMessage => ({
    role: "user",
    content: content.filter((part) => part.type !== "text" || part.text.trim() !== "").map(userPart)
  })

  /** A result stays in every later prompt, so it must never fail a request. */
  const named = (part: TextPart | Attachment): TextPart | Attachment =>
    part.type === "text" || canFetch(part) ? part : { type: "text", text: `[${part.url} cannot be shown to you.]` }

  const toolNames = new WeakMap<ToolCallPart, string>()

  return historyTranslator<PromptMessage>({
    // Any vendor may be behind the model, so ids keep to what all of them take.
    idPattern: /^[\w-]{1,40}$/,
    user: (message) => [user(message)],
    assistant: (message, wireCall) => {
      for (const part of message.content) if (part.type === "tool-call") toolNames.set(part, wireCall(part).name)
      const content = message.content.flatMap((part) => assistantParts(part, wireCall))
      // Reasoning that nothing follows is refused when it is sent back.
      return content.some(({ type }) => type !== "reasoning") ? [{ role: "assistant", content }] : []
    },
    results: (results) => {
      const { texts, following } = resultsApart(results, media)
      const content = results.map(({ id, result, call }, index) => ({
        type: "tool-result",
        toolCallId: id,
        toolName: call && toolNames.get(call),
        output:
          result.status !== "completed"
            ? { type: "error-text", value: texts[index] }
            : typeof result.output === "string" || result.attachments?.length
              ? { type: "text", value: texts[index] }
              : { type: "json", value: result.output }
      }))
      const attachments = following.map((message) => user({ ...message, content: message.content.map(named) }))
      return [{ role: "tool", content }, ...attachments]
    }
  })
}
