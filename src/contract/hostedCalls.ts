import { isJsonObject, type Json, type JsonObject } from "./Json.js"
import type { Message, OutputPart } from "./Message.js"
import type { ToolResult } from "./Tool.js"

/** A call that a vendor made to an MCP server within a response. It may have changed anything. */
interface HostedCall {
  readonly id: string
  readonly name: string
  readonly input: Json
  readonly result: ToolResult
  /** The id of the call that asked for approval, where one did. */
  readonly askedAs: Json | undefined
}

const unanswered: ToolResult = { status: "uncertain", reason: "its result never arrived" }

const itemsIn = (part: OutputPart): Array<JsonObject> =>
  (part.type === "native" ? part.extensions : []).flatMap(({ data }): Array<JsonObject> => {
    if (!isJsonObject(data)) return []
    // The OpenAI Agents SDK keeps most of the server's item in a field of its own.
    return [isJsonObject(data.providerData) ? { ...data, ...data.providerData } : data]
  })

const resultOf = (output: Json | undefined, error: Json | undefined): ToolResult => {
  if (error) return { status: "failed", reason: JSON.stringify(error) }
  return output === undefined || output === null ? unanswered : { status: "completed", output }
}

/** Those of Responses and of Messages. Other hosted tools act only within their vendor. */
export const hostedCallsIn = (output: ReadonlyArray<OutputPart>): Array<HostedCall> => {
  const items = output.flatMap(itemsIn)
  const answers = new Map(items.map((item) => [item.tool_use_id, item]))
  return items.flatMap((item) => {
    if (item.type !== "mcp_call" && item.type !== "mcp_tool_use") return []
    const { content, is_error } = answers.get(item.id ?? "") ?? {}
    return {
      id: String(item.id),
      name: `mcp__${item.server_label ?? item.server_name}__${item.name}`,
      input: item.input ?? { arguments: item.arguments ?? null },
      result: item.type === "mcp_call" ? resultOf(item.output, item.error) : resultOf(content, is_error && content),
      askedAs: item.approval_request_id ?? undefined
    }
  })
}

export const unaskedCallsIn = (output: ReadonlyArray<OutputPart>): Array<HostedCall> =>
  hostedCallsIn(output).filter(({ askedAs }) => askedAs === undefined)

/** To go before a response that loses its native parts, so that the model does not make its hosted calls again. */
export const asOrdinaryCalls = (output: ReadonlyArray<OutputPart>): Array<Message> => {
  const calls = unaskedCallsIn(output)
  if (calls.length === 0) return []
  return [
    { role: "assistant", content: calls.map(({ id, name, input }) => ({ type: "tool-call", id, name, input })) },
    { role: "tool", content: calls.map(({ id, name, result }) => ({ type: "tool-result", id, name, result })) }
  ]
}
