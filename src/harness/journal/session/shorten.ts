import type { Attachment } from "../../../contract/Attachment.js"
import { clip } from "../../../contract/describe.js"
import { asOrdinaryCalls } from "../../../contract/hostedCalls.js"
import { type AssistantMessage, isCutOff, type Message, type OutputPart, textOf } from "../../../contract/Message.js"
import { type ToolResult, toolResultText } from "../../../contract/Tool.js"

const shortResult = (result: ToolResult, length: number): ToolResult => {
  if (result.status !== "completed") return { ...result, reason: clip(result.reason, length) }
  const text = toolResultText(result)
  return text.length <= length ? result : { ...result, output: clip(text, length), truncated: true }
}

const textIn = (part: OutputPart): string => {
  if (part.type === "native") return ""
  return part.type === "tool-call" ? (part.rawInput ?? JSON.stringify(part.input)) : part.text
}

/** Signatures and item ids do not hold for an edited response, so it loses its origin, and with that its native state. */
const shortResponse = (message: AssistantMessage, length: number): Array<Message> => {
  if (message.content.every((part) => textIn(part).length <= length)) return [message]
  const content = message.content.flatMap((part): Array<OutputPart> => {
    if (part.type === "reasoning" || part.type === "native") return []
    const text = textIn(part)
    if (part.type !== "tool-call") return [{ type: part.type, text: clip(text, length) }]
    const { id, name, native, input } = part
    return [
      { type: "tool-call", id, name, native, input: text.length > length ? { shortened: clip(text, length) } : input }
    ]
  })
  const hosted = asOrdinaryCalls(message.content).flatMap((each) => shortened(each, length))
  return [...hosted, { role: "assistant", content, finishReason: message.finishReason }]
}

/** Each text, argument and result that is longer ends in a marker. */
export const shortened = (message: Message, length: number): Message | Array<Message> => {
  switch (message.role) {
    case "user":
      return {
        ...message,
        content: message.content.map((part) =>
          part.type === "text" ? { ...part, text: clip(part.text, length) } : part
        )
      }
    case "tool":
      return {
        ...message,
        content: message.content.map((part) => ({ ...part, result: shortResult(part.result, length) }))
      }
    case "assistant":
      return shortResponse(message, length)
    case "system":
      return message
  }
}

const placeholder = ({ type, filename }: Attachment): string =>
  `[An attached ${type}${filename ? `, ${JSON.stringify(clip(filename, 100))},` : ""} is left out here.]`

export const withoutAttachments = (message: Message): Message => {
  if (message.role === "user") {
    const content = message.content.map((part) =>
      part.type === "text" ? part : { type: "text" as const, text: placeholder(part) }
    )
    return { ...message, content }
  }
  if (message.role !== "tool") return message
  const content = message.content.map((part) => {
    if (part.result.status !== "completed" || !part.result.attachments?.length) return part
    const { attachments, ...result } = part.result
    return {
      ...part,
      result: { ...result, output: [toolResultText(result), ...attachments.map(placeholder)].join("\n") }
    }
  })
  return { ...message, content }
}

/**
 * The transcript with a last response that never finished as plain text, or nothing if it has none. Servers refuse
 * what else such a response may hold: half a call, unsigned thinking, a hosted call with no result, or nothing at all.
 */
export const withEndRepaired = (transcript: ReadonlyArray<Message>): Array<Message> | undefined => {
  const at = transcript.findLastIndex((message) => message.role === "assistant")
  const last = transcript[at]
  if (last?.role !== "assistant") return undefined
  const { finishReason = "stop" } = last
  if (!isCutOff(finishReason) && !(finishReason === "pause" && at === transcript.length - 1)) return undefined
  const text = `${textOf(last.content)}\n[This answer was cut off.]`.trimStart()
  return [
    ...transcript.slice(0, at),
    ...asOrdinaryCalls(last.content),
    { role: "assistant", content: [{ type: "text", text }] }
  ]
}
