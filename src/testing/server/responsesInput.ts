import type { Attachment } from "../../contract/Attachment.js"
import { isJsonObject, type Json, type JsonObject } from "../../contract/Json.js"
import { type Message, type TextPart, textOf } from "../../contract/Message.js"
import { attachment, Dialogue } from "./Dialogue.js"
import { openAiSchemaAt } from "./schemas.js"
import * as Wire from "./wire.js"

export const encrypt = (text: string): string =>
  `${Buffer.from(text).toString("base64")}.${Wire.sign("responses", text)}`

const decrypt = (encrypted: string): string => {
  const text = Buffer.from(encrypted.split(".")[0] ?? "", "base64").toString()
  return encrypt(text) === encrypted ? text : Wire.refuse("The encrypted content could not be verified")
}

/** The id of the item that follows a reasoning item names it, so that pairs can be checked without state. */
export const idAfterReasoning = (prefix: string, tag: string): string => `${prefix}_after_${tag}`

const reasoningBefore = (item: JsonObject | undefined): string | undefined => {
  const tag = typeof item?.id === "string" ? item.id.split("_after_")[1] : undefined
  return tag && `rs_${tag}`
}

const readPart = (part: JsonObject, side: "input" | "output"): TextPart | Attachment => {
  if (part.type === `${side}_text`) return { type: "text", text: Wire.textAt(part.text, "content.text") }
  if (side === "output" && part.type === "refusal") return { type: "text", text: Wire.textAt(part.refusal, "refusal") }
  if (part.type === `${side}_image`) return attachment("image", Wire.stringAt(part.image_url, "image_url"))
  if (part.type === `${side}_file`) return attachment("file", Wire.stringAt(part.file_data ?? part.file_url, "file"))
  return Wire.refuse(`${JSON.stringify(part.type)} is not a type of ${side} content`)
}

const readContent = (content: Json | undefined, side: "input" | "output"): ReadonlyArray<TextPart | Attachment> =>
  typeof content === "string"
    ? [{ type: "text", text: content }]
    : Wire.objectsAt(content, "content").map((part) => readPart(part, side))

const isByModel = (item: JsonObject | undefined): boolean =>
  item !== undefined &&
  (item.role ?? "assistant") === "assistant" &&
  item.type !== "function_call_output" &&
  item.type !== "mcp_approval_response"

const readReasoning = (item: JsonObject, next: JsonObject | undefined, stored: boolean): string => {
  const summary = Wire.objectsAt(item.summary, "reasoning.summary")
  if (!isByModel(next) || (item.id !== undefined && reasoningBefore(next) !== item.id)) {
    Wire.refuse("An item of type 'reasoning' was provided without its required following item")
  }
  if (typeof item.encrypted_content === "string") return decrypt(item.encrypted_content)
  if (!stored) Wire.refuse("Items are not persisted when `store` is false: reasoning needs its encrypted_content")
  return summary.map((part) => Wire.stringAt(part.text, "summary.text")).join("")
}

const readMessage = ({ role, content }: JsonObject, dialogue: Dialogue): void => {
  if (role === "assistant") {
    dialogue.say({ type: "text", text: Wire.textAt(textOf(readContent(content, "output")), "content") })
  } else if (role === "user") dialogue.user(readContent(content, "input"))
  else if (role === "system" || role === "developer") dialogue.system(textOf(readContent(content, "input")))
  else Wire.refuse(`Unknown role ${JSON.stringify(role)}`)
}

const readCall = (item: JsonObject, id: string, dialogue: Dialogue): void =>
  dialogue.say({
    type: "tool-call",
    id,
    name: Wire.toolNameAt(item.name, "name"),
    input: Wire.jsonObjectIn(Wire.stringAt(item.arguments, "arguments"), "arguments")
  })

const readItem = (item: JsonObject, dialogue: Dialogue): void => {
  const { type = "message" } = item
  if (type === "message") {
    readMessage(item, dialogue)
  } else if (type === "function_call") {
    if (item.id !== undefined) Wire.matchAt(item.id, /^fc/, "function_call.id")
    readCall(item, Wire.matchAt(item.call_id, /^.{1,64}$/, "call_id"), dialogue)
  } else if (type === "function_call_output") {
    dialogue.result(Wire.stringAt(item.call_id, "call_id"), readContent(item.output, "input"), false)
  } else if (type === "mcp_approval_request") {
    readCall(item, Wire.matchAt(item.id, /^mcpr_/, "mcp_approval_request.id"), dialogue)
  } else if (type === "mcp_approval_response") {
    const id = Wire.stringAt(item.approval_request_id, "approval_request_id")
    dialogue.result(
      id,
      [{ type: "text", text: item.approve === true ? "approved" : "rejected" }],
      item.approve !== true
    )
  } else {
    dialogue.say({ type: "native", extensions: [] })
  }
}

/** The prompt that some input items make. */
export const readItems = (body: JsonObject, items: ReadonlyArray<JsonObject>): ReadonlyArray<Message> => {
  const dialogue = new Dialogue()
  if (typeof body.instructions === "string") dialogue.system(body.instructions)
  for (const [index, item] of items.entries()) {
    const before = items[index - 1]
    const needed = reasoningBefore(item)
    if (needed !== undefined && before?.id !== needed) {
      Wire.refuse(`Item '${item.id}' was provided without its required 'reasoning' item '${needed}'`)
    }
    // No message may stand between calls and their outputs, not even the model's own.
    if (item.role !== undefined) dialogue.end()
    if (item.type !== "reasoning") readItem(item, dialogue)
    else dialogue.say({ type: "reasoning", text: readReasoning(item, items[index + 1], body.store !== false) })
  }
  return dialogue.end()
}

export const readTool = (tool: JsonObject): string => {
  if (tool.type !== "function") return Wire.stringAt(tool.type, "tools.type")
  if (isJsonObject(tool.parameters)) openAiSchemaAt(tool.parameters, tool.strict === true, "tools.parameters")
  return Wire.toolNameAt(tool.name, "tools.name")
}
