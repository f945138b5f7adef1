import { type AgentInputItem, type AgentOutputItem, protocol, type UserMessageItem } from "@openai/agents"
import { isJsonObject, type JsonObject } from "../../contract/Json.js"
import type { OutputPart, ToolCallPart, UserMessage } from "../../contract/Message.js"
import { type ToolResult, toolResultText } from "../../contract/Tool.js"
import { nativeState } from "../../wire/history.js"
import { filenameOf, inlineTextOf, urlOf } from "../../wire/input.js"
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
  content: content.map((part) => {
    if (part.type === "text") return { type: "input_text", text: part.text }
    if (part.type === "image") return { type: "input_image", image: urlOf(part) }
    const text = inlineTextOf(part)
    if (text !== undefined) return { type: "input_text", text }
    return part.url === undefined
      ? { type: "input_file", file: urlOf(part), filename: filenameOf(part) }
      : { type: "input_file", file: { url: part.url } }
  })
})
