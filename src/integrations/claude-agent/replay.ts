import type { JsonObject } from "../../contract/Json.js"
import type { OutputPart } from "../../contract/Message.js"
import type { ReportedUsage } from "../../contract/Usage.js"
import { messagesTranslator } from "../../wire/anthropic/messages.js"
import { verbatim } from "../../wire/fields.js"
import type { Reply } from "./proxy.js"

const blockEvents = (block: JsonObject, index: number): Array<JsonObject> => {
  const events = (start: JsonObject, ...deltas: Array<JsonObject>) => [
    { type: "content_block_start", index, content_block: { ...block, ...start } },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index }
  ]
  switch (block.type) {
    case "text":
      return events({ text: "" }, { type: "text_delta", text: block.text })
    case "thinking":
      return events(
        { thinking: "", signature: "" },
        { type: "thinking_delta", thinking: block.thinking },
        { type: "signature_delta", signature: block.signature }
      )
    case "tool_use":
      return events({ input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(block.input) })
    default:
      return events({})
  }
}

/** A response with tool calls, written back in the form that a request asks for. */
export const replayOf = (output: ReadonlyArray<OutputPart>, request: JsonObject, counted?: ReportedUsage): Reply => {
  const [response] = messagesTranslator()([{ role: "assistant", content: output }])
  const content = Array.from(response?.content ?? [], verbatim<JsonObject>)
  const usage = { input_tokens: counted?.inputTokens ?? 0, output_tokens: counted?.outputTokens ?? 0 }
  const message = { id: `msg_${crypto.randomUUID()}`, type: "message", role: "assistant", model: request.model, usage }
  const stop_reason = "tool_use"
  if (request.stream !== true) {
    const body = JSON.stringify({ ...message, content, stop_reason })
    return { status: 200, headers: { "content-type": "application/json" }, body }
  }
  const events = [
    { type: "message_start", message: { ...message, content: [] } },
    ...content.flatMap(blockEvents),
    { type: "message_delta", delta: { stop_reason }, usage },
    { type: "message_stop" }
  ]
  const body = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("")
  return { status: 200, headers: { "content-type": "text/event-stream" }, body }
}
