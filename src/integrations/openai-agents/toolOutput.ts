import * as Predicate from "effect/Predicate"
import type { Attachment } from "../../contract/Attachment.js"
import type { TextPart } from "../../contract/Message.js"
import { type ToolResult, toolResultText } from "../../contract/Tool.js"
import { toJson } from "./parts.js"

const textIn = (value: unknown): string | undefined => (typeof value === "string" && value !== "" ? value : undefined)

/** One of the SDK's structured outputs or of MCP's blocks. Nothing for any other value, or a file known only by id. */
const partOf = (block: unknown): TextPart | Attachment | undefined => {
  if (!Predicate.isRecord(block)) return undefined
  const { type } = block
  if (type === "text") return typeof block.text === "string" ? { type, text: block.text } : undefined
  if (type !== "image" && type !== "file") return undefined
  const given = block[type]
  const fields = { ...block, ...(Predicate.isRecord(given) && given) }
  const source = textIn(given) ?? textIn(fields.url) ?? fields.data
  const mediaType = textIn(fields.mediaType) ?? textIn(fields.mimeType)
  const filename = textIn(fields.filename)
  const attachment = (found: Omit<Attachment, "type">): Attachment => ({
    type,
    ...found,
    ...(filename && { filename })
  })

  if (source instanceof Uint8Array)
    return mediaType === undefined ? undefined : attachment({ mediaType, data: Buffer.from(source).toString("base64") })
  if (typeof source !== "string") return undefined
  const [prefix, inlineType] = /^data:([^;,]+);base64,/.exec(source) ?? []
  if (prefix && inlineType) return attachment({ mediaType: inlineType, data: source.slice(prefix.length) })
  // The SDK asks for no type with a URL, and a server goes by what it fetches.
  if (/^https?:/i.test(source)) {
    return attachment({
      mediaType: mediaType ?? (type === "image" ? "image/jpeg" : "application/pdf"),
      url: source
    })
  }
  return mediaType === undefined ? undefined : attachment({ mediaType, data: source })
}

const split = (output: unknown): { readonly text: string; readonly attachments: Array<Attachment> } | undefined => {
  const parts = [output].flat().map(partOf)
  if (!parts.every((part) => part !== undefined)) return undefined
  const text = parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n")
  return { text, attachments: parts.filter((part) => part.type !== "text") }
}

/** A native tool's output as a result. Its images and files become attachments, and so outlast a pause. */
export const completedWith = (output: unknown): ToolResult => {
  const { text = "", attachments = [] } = split(output) ?? {}
  return {
    status: "completed",
    ...(attachments.length > 0 ? { output: text, attachments } : { output: toJson(output) })
  }
}

export const errorTextOf = (output: unknown): string =>
  split(output)?.text || toolResultText({ status: "completed", output: toJson(output) })
