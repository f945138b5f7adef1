import type { JsonObject } from "../../contract/Json.js"
import type { FinishReason } from "../../contract/Message.js"
import type { ModelError } from "../../contract/ModelError.js"
import { modelError } from "../errors.js"
import { asText } from "../fields.js"

/** "error" is a server saying that it gave up part way. */
type Ending = FinishReason | "error"

const endings: ReadonlyArray<readonly [RegExp, Ending]> = [
  [/^(?:stop|eos|end_turn|tool_calls|function_call)$/i, "stop"],
  [/^(?:length|model_length|max_tokens|max_output_tokens|model_context_window_exceeded|error_limit)$/i, "length"],
  // Gemini names the filter, after a colon or alone.
  [
    /^(?:content_filter(?::.*)?|(?:image_)?(?:safety|recitation|prohibited_content)|blocklist|spii)$/i,
    "content-filter"
  ],
  [/^(?:sensitive|content_filtered|guardrail_intervened|error_toxic)$/i, "content-filter"],
  [/^refusal$/i, "refusal"],
  [/^(?:error|network_error|abort|insufficient_system_resource)$/i, "error"],
  // Gemini drops a call that its model got wrong, and may keep the words that led up to it.
  [/malformed_(?:function_call|tool_use|model_output)|unexpected_tool_call|too_many_tool_calls/i, "error"]
]

const endingOf = (raw = "stop"): Ending => endings.find(([pattern]) => pattern.test(raw))?.[1] ?? "other"

export const finishOf = (choice: JsonObject): { readonly raw: string | undefined; readonly reason: Ending } => {
  const raw = asText(choice.finish_reason)
  const reason = endingOf(raw)
  // OpenRouter can label a cut-off "tool_calls", and a failure "stop".
  const native = asText(choice.native_finish_reason)
  const nativeReason = endingOf(native)
  const isHidden = nativeReason === "length" ? reason !== "error" : nativeReason === "error" && reason === "stop"
  return isHidden ? { raw: native, reason: nativeReason } : { raw, reason }
}

export const gaveUp = (raw: string | undefined): ModelError =>
  modelError("server", `The server gave up on the response: ${raw}`)
