import type { JsonObject } from "../../contract/Json.js"
import type { FinishReason } from "../../contract/Message.js"
import type { ReportedUsage } from "../../contract/Usage.js"
import type { Played } from "../Script.js"
import { encrypt, idAfterReasoning } from "./responsesInput.js"
import * as Wire from "./wire.js"

/** An output item: whole, as it starts in a stream, and the events that complete it. */
export interface Item {
  readonly whole: JsonObject
  readonly start: JsonObject
  readonly events: ReadonlyArray<JsonObject>
}

const atOnce = (whole: JsonObject): Item => ({ whole, start: whole, events: [] })

const reasoningItem = (text: string, id: string): Item => {
  const part = { type: "summary_text", text }
  return {
    whole: { type: "reasoning", id, summary: [part], encrypted_content: encrypt(text) },
    start: { type: "reasoning", id, summary: [], encrypted_content: "partial" },
    events: [
      { type: "response.reasoning_summary_part.added", part: { ...part, text: "" } },
      ...Wire.halves(text).map((delta) => ({ type: "response.reasoning_summary_text.delta", delta })),
      { type: "response.reasoning_summary_text.done", text },
      { type: "response.reasoning_summary_part.done", part }
    ].map((event) => ({ ...event, summary_index: 0 }))
  }
}

const messageItem = ({ text: pieces, refusal }: Played, id: string): Item => {
  const text = pieces.join("")
  const part =
    refusal === undefined ? { type: "output_text", text, annotations: [], logprobs: [] } : { type: "refusal", refusal }
  const head = { type: "message", id, role: "assistant" }
  const events =
    refusal === undefined
      ? [
          { type: "response.content_part.added", part: { ...part, text: "" } },
          ...pieces.map((delta) => ({ type: "response.output_text.delta", delta, logprobs: [] })),
          { type: "response.output_text.done", text, logprobs: [] }
        ]
      : [
          { type: "response.content_part.added", part: { ...part, refusal: "" } },
          { type: "response.refusal.delta", delta: refusal },
          { type: "response.refusal.done", refusal }
        ]
  return {
    whole: { ...head, status: "completed", content: [part] },
    start: { ...head, status: "in_progress", content: [] },
    events: [...events, { type: "response.content_part.done", part }].map((event) => ({ ...event, content_index: 0 }))
  }
}

const callItem = (call: Played["calls"][number], id: string): Item => {
  const { name } = call
  const input = Wire.argumentsOf(call)
  if (call.hosted) return atOnce({ type: "mcp_approval_request", id, server_label: "hosted", name, arguments: input })
  const head = { type: "function_call", id, call_id: call.id, name }
  return {
    whole: { ...head, arguments: input, status: "completed" },
    start: { ...head, arguments: "", status: "in_progress" },
    events: [
      ...Wire.halves(input).map((delta) => ({ type: "response.function_call_arguments.delta", delta })),
      { type: "response.function_call_arguments.done", name, arguments: input }
    ]
  }
}

/** The hosted calls that the input approves and that have not run yet. */
const hostedCalls = (input: ReadonlyArray<JsonObject>, tag: string): ReadonlyArray<Item> => {
  const answered = (type: string, { id }: JsonObject) =>
    input.find((item) => item.type === type && item.approval_request_id === id)
  return input
    .filter((item) => item.type === "mcp_approval_request")
    .filter((request) => answered("mcp_approval_response", request)?.approve && !answered("mcp_call", request))
    .map((request, index) =>
      atOnce({
        ...request,
        type: "mcp_call",
        id: `mcp_${tag}_${index}`,
        approval_request_id: request.id,
        output: "done"
      })
    )
}

export const itemsOf = (turn: Played, tag: string, input: ReadonlyArray<JsonObject>): ReadonlyArray<Item> => {
  const items = [...hostedCalls(input, tag), ...(turn.native ?? []).map(atOnce)]
  if (turn.reasoning !== undefined) items.push(reasoningItem(turn.reasoning, `rs_${tag}`))
  const nextId = (prefix: string): string =>
    items.at(-1)?.whole.id === `rs_${tag}` ? idAfterReasoning(prefix, tag) : `${prefix}_${tag}_${items.length}`
  if (turn.text.length > 0 || turn.refusal !== undefined) items.push(messageItem(turn, nextId("msg")))
  for (const call of turn.calls) items.push(callItem(call, nextId(call.hosted ? "mcpr" : "fc")))
  return items
}

const incompleteReasons: Partial<Record<FinishReason, string>> = {
  length: "max_output_tokens",
  "content-filter": "content_filter"
}

const usageOf = ({ inputTokens = 0, outputTokens = 0, ...details }: ReportedUsage): JsonObject => ({
  input_tokens: inputTokens,
  input_tokens_details: { cached_tokens: details.cachedInputTokens ?? 0, cache_write_tokens: details.cacheWriteTokens },
  output_tokens: outputTokens,
  output_tokens_details: { reasoning_tokens: details.reasoningTokens ?? 0 },
  total_tokens: inputTokens + outputTokens
})

export const answerOf = (request: JsonObject, turn: Played, id: string, items: ReadonlyArray<Item>): Wire.Answer => {
  const started = {
    id,
    object: "response",
    created_at: 0,
    model: request.model,
    status: "in_progress",
    error: null,
    incomplete_details: null,
    instructions: null,
    metadata: {},
    parallel_tool_calls: true,
    temperature: 1,
    top_p: 1,
    tool_choice: "auto",
    tools: [],
    output: []
  }
  const reason = incompleteReasons[turn.finishReason]
  const status = reason === undefined ? "completed" : "incomplete"
  const body = {
    ...started,
    status,
    incomplete_details: reason === undefined ? null : { reason },
    output: items.map((item) => item.whole),
    usage: turn.usage && usageOf(turn.usage)
  }
  const events = [
    { type: "response.created", response: started },
    ...items.flatMap(({ whole, start, events }, output_index) => [
      { type: "response.output_item.added", output_index, item: start },
      ...events.map((event) => ({ ...event, output_index, item_id: whole.id })),
      { type: "response.output_item.done", output_index, item: whole }
    ]),
    { type: `response.${status}`, response: body }
  ].map((event, sequence_number) => ({ ...event, sequence_number }))
  return { body, events }
}
