import type { Attachment } from "../contract/Attachment.js"
import { attachmentBytes } from "../contract/estimate.js"
import { isJson } from "../contract/Json.js"
import type { ToolResult } from "../contract/Tool.js"
import type { Limits } from "./types.js"

type Completed = Extract<ToolResult, { readonly status: "completed" }>

const withinSize = (json: string, limits: Limits): Completed => {
  const size = Buffer.byteLength(json)
  if (size <= limits.maxToolResultBytes) {
    const value: unknown = JSON.parse(json)
    return { status: "completed", output: isJson(value, limits.maxJsonDepth) ? value : json }
  }
  const bytes = Buffer.from(json.startsWith('"') ? JSON.parse(json) : json).subarray(0, limits.maxToolResultBytes)
  // As a stream, the decoder holds back a character that the cut has split.
  const kept = new TextDecoder().decode(bytes, { stream: true })
  const marker = `[cut: the result had ${size} bytes, and the limit is ${limits.maxToolResultBytes}]`
  return { status: "completed", output: `${kept}\n${marker}`, truncated: true }
}

/** A tool's output, given as JSON text, as a result within the limits. */
export const completedWith = (
  json: string,
  limits: Limits,
  attachments: ReadonlyArray<Attachment> = []
): ToolResult => {
  const result = withinSize(json, limits)
  if (attachments.length === 0) return result
  let room = limits.maxAttachmentBytes
  const kept: Array<Attachment> = []
  for (const attachment of attachments) {
    const size = attachmentBytes([attachment])
    if (size > room) continue
    room -= size
    kept.push(attachment)
  }
  if (kept.length === attachments.length) return { ...result, attachments }
  const text = typeof result.output === "string" ? result.output : JSON.stringify(result.output)
  const marker = `[cut: ${attachments.length - kept.length} of ${attachments.length} attachments are left out, since the limit is ${limits.maxAttachmentBytes} bytes]`
  return { status: "completed", output: `${text}\n${marker}`, attachments: kept, truncated: true }
}
