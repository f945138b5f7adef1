import type { Attachment } from "./Attachment.js"
import type { Message, OutputPart, ToolResultPart } from "./Message.js"
import { toolResultText } from "./Tool.js"
import type { ReportedUsage, TokenUsage } from "./Usage.js"

const BYTES_PER_TOKEN = 4
// The size of an image in base64 says little about its cost.
const TOKENS_PER_ATTACHMENT = 1_500

export const textTokens = (text: string): number => Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN)

type Part = OutputPart | Attachment | ToolResultPart

/** The images and files that a part is or holds. */
export const attachmentsOf = (part: Part): ReadonlyArray<Attachment> => {
  if (part.type === "image" || part.type === "file") return [part]
  return (part.type === "tool-result" && part.result.status === "completed" && part.result.attachments) || []
}

/** Decoded. One that is given by URL has none. */
export const attachmentBytes = (attachments: ReadonlyArray<Attachment>): number =>
  attachments.reduce((sum, { data = "" }) => sum + Buffer.byteLength(data, "base64"), 0)

/** Such a file is sent as its text. */
export const isTextFile = ({ mediaType, data }: Attachment): boolean =>
  data !== undefined && /^text\/|[/+](?:json|xml|yaml)\b/.test(mediaType)

const attachmentTokens = (file: Attachment): number =>
  isTextFile(file) ? Math.ceil(attachmentBytes([file]) / BYTES_PER_TOKEN) : TOKENS_PER_ATTACHMENT

const partTokens = (part: Part): number => {
  switch (part.type) {
    case "image":
    case "file":
      return attachmentTokens(part)
    case "tool-call":
      return textTokens(part.name + (part.rawInput ?? JSON.stringify(part.input)))
    case "tool-result":
      return attachmentsOf(part).reduce(
        (sum, file) => sum + attachmentTokens(file),
        textTokens(toolResultText(part.result))
      )
    case "native":
      return 0
    default:
      return textTokens(part.text)
  }
}

const partsTokens = (parts: ReadonlyArray<Part>): number => parts.reduce((sum, part) => sum + partTokens(part), 1)

export const messagesTokens = (messages: ReadonlyArray<Message>): number =>
  messages.reduce(
    (sum, { content }) => sum + (typeof content === "string" ? textTokens(content) : partsTokens(content)),
    0
  )

/** Fills in what a server left out. No prompt has zero tokens, so a report of all zeros is no report. */
export const completeUsage = (
  reported: ReportedUsage = {},
  promptTokens: number,
  output: ReadonlyArray<OutputPart>
): { readonly usage: TokenUsage; readonly estimated: true | undefined } => {
  const { inputTokens, cachedInputTokens = 0, cacheWriteTokens = 0, reasoningTokens = 0 } = reported
  const outputTokens = inputTokens ? reported.outputTokens : reported.outputTokens || undefined
  return {
    usage: {
      inputTokens: inputTokens || promptTokens,
      cachedInputTokens,
      cacheWriteTokens,
      outputTokens: outputTokens ?? partsTokens(output) + reasoningTokens,
      reasoningTokens
    },
    estimated: !inputTokens || outputTokens === undefined || undefined
  }
}
