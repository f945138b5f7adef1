import type { Attachment } from "../contract/Attachment.js"
import { attachmentBytes } from "../contract/estimate.js"
import { isJson } from "../contract/Json.js"
import type { ToolResult } from "../contract/Tool.js"
import type { Limits } from "./types.js"

type Completed = Extract<ToolResult, { readonly status: "completed" }>

const cut = (text: string, size: number | string, limit: number): Completed => {
  const bytes = Buffer.from(text.slice(0, limit)).subarray(0, limit)
  // As a stream, the decoder holds back a character that the cut has split.
  const kept = new TextDecoder().decode(bytes, { stream: true })
  const marker = `[cut: the result had ${size} bytes, and the limit is ${limit}]`
  return { status: "completed", output: `${kept}\n${marker}`, truncated: true }
}

/** Text that is plainly too long is cut as it is, since its JSON form would be two more copies. */
export const cutText = (output: unknown, limit: number): Completed | undefined =>
  typeof output === "string" && output.length > limit ? cut(output, Buffer.byteLength(output), limit) : undefined

/** How much of an output's JSON is worth making. Some more than is kept, so that the model can be told its size. */
export const mostToRead = (limit: number): number => limit + 4 * 1024 * 1024

const withinSize = (json: string, limits: Limits): Completed => {
  const size = Buffer.byteLength(json)
  if (size <= limits.maxToolResultBytes) {
    const value: unknown = JSON.parse(json)
    return { status: "completed", output: isJson(value, limits.maxJsonDepth) ? value : json }
  }
  const most = mostToRead(limits.maxToolResultBytes)
  const text = json.startsWith('"') ? JSON.parse(json) : json
  return cut(text, json.length > most ? `more than ${most}` : size, limits.maxToolResultBytes)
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
