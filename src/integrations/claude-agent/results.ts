import type { Attachment } from "../../contract/Attachment.js"
import { maskCredentials } from "../../contract/credentials.js"
import type { JsonObject } from "../../contract/Json.js"
import type { ToolResult } from "../../contract/Tool.js"
import { messagesTranslator } from "../../wire/anthropic/messages.js"
import { asObject, asObjects, asText, verbatim } from "../../wire/fields.js"
import { blocksOf } from "./body.js"

const attachmentOf = ({ type, source }: JsonObject): Attachment | undefined => {
  const { data, media_type: mediaType, type: encoding } = asObject(source) ?? {}
  if (encoding !== "base64" || typeof data !== "string" || typeof mediaType !== "string") return undefined
  return { type: type === "image" ? "image" : "file", mediaType, data }
}

/** What a `tool_result` block of the SDK's holds. */
export const contentOf = (
  result: JsonObject
): { readonly output: string; readonly attachments?: Array<Attachment> } => {
  const blocks = blocksOf(result)
  const attachments = blocks.flatMap((block) => attachmentOf(block) ?? [])
  const output = blocks
    .filter((block) => attachmentOf(block) === undefined)
    .map((block) => (block.type === "text" ? (asText(block.text) ?? "") : `[${block.type}]`))
    .join("\n")
  return attachments.length === 0 ? { output } : { output, attachments }
}

const masked = (result: JsonObject): JsonObject => ({
  ...result,
  content:
    typeof result.content === "string"
      ? maskCredentials(result.content)
      : blocksOf(result).map((block) =>
          typeof block.text === "string" ? { ...block, text: maskCredentials(block.text) } : block
        )
})

/** The attachments of a result as the translator sends them, and so as they will be sent after a resume. */
const attachedBlocks = (result: ToolResult): ReadonlyArray<JsonObject> => {
  if (result.status !== "completed" || !result.attachments?.length) return []
  const content = [{ type: "tool-result", id: "", name: "", result: { ...result, output: "" } }] as const
  const [turn] = messagesTranslator()([{ role: "tool", content }])
  return blocksOf(verbatim(turn?.content[0] ?? {}))
}

/**
 * A request in which errors have no credentials, and the harness's results have their attachments. Those are not given
 * to the SDK, which would save a file to disk and show the model its path.
 */
export const withResults = (body: JsonObject, resultOf: (id: string) => ToolResult): JsonObject => {
  const mended = (block: JsonObject): JsonObject => {
    if (block.type !== "tool_result") return block
    if (block.is_error) return masked(block)
    const attached = attachedBlocks(resultOf(asText(block.tool_use_id) ?? ""))
    return attached.length === 0 ? block : { ...block, content: [...blocksOf(block), ...attached] }
  }
  const messages = asObjects(body.messages).map((message) =>
    Array.isArray(message.content) ? { ...message, content: asObjects(message.content).map(mended) } : message
  )
  return { ...body, messages }
}
