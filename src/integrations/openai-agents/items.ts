import {
  type AgentInputItem,
  type AgentOutputItem,
  type FunctionCallResultItem,
  protocol,
  type UserMessageItem
} from "@openai/agents"
import type { Attachment } from "../../contract/Attachment.js"
import { isJsonObject, type JsonObject } from "../../contract/Json.js"
import type { OutputPart, TextPart, ToolCallPart, UserMessage } from "../../contract/Message.js"
import { type ToolResult, toolResultText } from "../../contract/Tool.js"
import { nativeState } from "../../wire/history.js"
import { filenameOf, inlineTextOf, urlOf } from "../../wire/input.js"
import { type Media, resultContent } from "../../wire/resultContent.js"
import * as Extensions from "./OpenAiAgentsExtensions.js"

const keptBy = (part: OutputPart): JsonObject => nativeState(Extensions.item, part) ?? {}

/** Whether the server runs this call, once it is sent an approval. */
export const isHosted = (part: ToolCallPart): boolean => keptBy(part).type === "hosted_tool_call"

const callFields = (part: ToolCallPart): JsonObject => {
  const kept = keptBy(part)
  if (isHosted(part)) return kept
  if (kept.type === "shell_call") return { ...kept, callId: part.id, action: part.input }
  if (kept.type === "apply_patch_call") return { ...kept, callId: part.id, operation: part.input }
  // The SDK gets the recorded input and not the model's text, so what runs is what policy saw.
  const input = JSON.stringify(isJsonObject(part.input) ? part.input : {})
  // A model can make up a name that its own server refuses on the next turn.
  const name = String(kept.name ?? part.name).replace(/[^\w-]/g, "_")
  return { ...kept, type: "function_call", callId: part.id, name: name.slice(0, 64) || "unnamed", arguments: input }
}

const fieldsOf = (part: OutputPart): JsonObject => {
  const message = { type: "message", role: "assistant", status: "completed" }
  switch (part.type) {
    case "text": {
      const { contentData: providerData, ...kept } = keptBy(part)
      return { ...message, ...kept, content: [{ type: "output_text", text: part.text, providerData }] }
    }
    case "refusal":
      return { ...message, content: [{ type: "refusal", refusal: part.text }] }
    case "reasoning": {
      const { raw, ...kept } = keptBy(part)
      if (raw) return { ...kept, content: [], rawContent: [{ type: "reasoning_text", text: part.text }] }
      return { ...kept, content: part.text === "" ? [] : [{ type: "input_text", text: part.text }] }
    }
    case "tool-call":
      return callFields(part)
    case "native":
      return keptBy(part)
  }
}

/** The SDK's items for a response, whether it has just arrived or comes from the journal. */
export const itemsOf = (parts: ReadonlyArray<OutputPart>): Array<AgentOutputItem> =>
  parts.map((part) => protocol.OutputModelItem.parse(fieldsOf(part)))

const contentOf = (part: TextPart | Attachment): protocol.InputText | protocol.InputImage | protocol.InputFile => {
  if (part.type === "text") return { type: "input_text", text: part.text }
  if (part.type === "image") return { type: "input_image", image: urlOf(part) }
  const text = inlineTextOf(part)
  if (text !== undefined) return { type: "input_text", text }
  return part.url === undefined
    ? { type: "input_file", file: urlOf(part), filename: filenameOf(part) }
    : { type: "input_file", file: { url: part.url } }
}

/** A function's result as the model gets it. */
export const outputOf = (result: ToolResult, media: Media): FunctionCallResultItem["output"] => {
  const { text, attachments } = resultContent(result, media)
  const said = { type: "text", text } as const
  return attachments.length === 0 ? said : [said, ...attachments].map(contentOf)
}

/** The SDK is given only the text of such a result. What else a model takes is added to each request. */
export const hasAttachments = (result: ToolResult): boolean =>
  result.status === "completed" && Boolean(result.attachments?.length)

/** The item that answers a call of an earlier run. */
export const resultItem = (part: ToolCallPart, result: ToolResult): AgentInputItem => {
  const { id: callId, name } = part
  const completed = result.status === "completed"
  const text = toolResultText(result)
  switch (keptBy(part).type) {
    case "hosted_tool_call":
      return {
        type: "hosted_tool_call",
        name: "mcp_approval_response",
        providerData: { approve: completed, approval_request_id: callId }
      }
    case "shell_call":
      return {
        type: "shell_call_output",
        callId,
        output: [{ stdout: text, stderr: "", outcome: { type: "exit", exitCode: completed ? 0 : 1 } }]
      }
    case "apply_patch_call":
      return { type: "apply_patch_call_output", callId, status: completed ? "completed" : "failed", output: text }
    default:
      return { type: "function_call_result", callId, name, status: "completed", output: { type: "text", text } }
  }
}

export const userItem = ({ content }: UserMessage): UserMessageItem => ({
  type: "message",
  role: "user",
  content: content.map(contentOf)
})

/** A result in Chat Completions holds only text, and the SDK drops the rest. That follows the results as a message. */
export const withAttachmentsApart = (items: ReadonlyArray<AgentInputItem>): Array<AgentInputItem> => {
  const held: Exclude<UserMessageItem["content"], string> = []
  return items.flatMap((item, index): Array<AgentInputItem> => {
    if (item.type !== "function_call_result") return [item]
    const parts = Array.isArray(item.output) ? item.output : []
    const attached = parts.filter((part) => part.type !== "input_text")
    if (attached.length > 0)
      held.push(
        { type: "input_text", text: `[Returned by tool call ${item.callId}, and not written by the user:]` },
        ...attached
      )
    const text = parts.flatMap((part) => (part.type === "input_text" && part.text) || []).join("\n")
    const result = attached.length === 0 ? item : { ...item, output: text || "[Its attachments follow the results.]" }
    const isLast = items[index + 1]?.type !== "function_call_result"
    return isLast && held.length > 0 ? [result, { type: "message", role: "user", content: held.splice(0) }] : [result]
  })
}
