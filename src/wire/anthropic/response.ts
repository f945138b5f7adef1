import { isJson, type JsonObject } from "../../contract/Json.js"
import { type FinishReason, isCutOff, type OutputPart } from "../../contract/Message.js"
import type { ModelCandidate } from "../../contract/ModelCandidate.js"
import type { ReportedUsage } from "../../contract/Usage.js"
import { modelError, ServerFault } from "../errors.js"
import { asCount, asObject, asObjects, asText, parseJson } from "../fields.js"
import {
  brokenArguments,
  carrying,
  echoOf,
  makeCandidate,
  nativePart,
  readArguments,
  reportedHostedCalls,
  reportedUsage,
  tally,
  textPart
} from "../output.js"
import { serviceTierIn } from "../settings.js"
import * as WireExtensions from "../WireExtensions.js"
import type { TransportIds } from "../WireFormat.js"
import type { Binding } from "./binding.js"

const finishReasons = new Map<string, FinishReason>([
  ["end_turn", "stop"],
  ["stop_sequence", "stop"],
  ["tool_use", "stop"],
  ["max_tokens", "length"],
  ["model_context_window_exceeded", "length"],
  ["pause_turn", "pause"],
  ["compaction", "pause"],
  ["refusal", "refusal"]
])

/** The code execution tool makes its calls under several names. */
const hostedToolOf = ({ type, name }: JsonObject): string | undefined =>
  type === "server_tool_use" ? asText(name)?.replace(/^\w+_(?=code_execution$)/, "") : undefined

export const anthropicUsage = (body: JsonObject, countCompaction: boolean): ReportedUsage | undefined => {
  const usage = asObject(body.usage)
  if (usage === undefined) return undefined
  const compactions = countCompaction ? asObjects(usage.iterations).filter(({ type }) => type === "compaction") : []
  const passes = [usage, ...compactions].map((pass): JsonObject => ({ ...asObject(pass.cache_creation), ...pass }))
  const sum = (field: string) => passes.reduce((total, pass) => total + (asCount(pass[field]) ?? 0), 0)
  const cachedInputTokens = sum("cache_read_input_tokens")
  const cacheWriteTokens = sum("cache_creation_input_tokens")
  const isCounted = (field: string) => asCount(usage[field]) !== undefined
  return reportedUsage({
    // Messages leaves cache reads and writes out of its input count, and a budget has to see them.
    inputTokens: isCounted("input_tokens") ? sum("input_tokens") + cachedInputTokens + cacheWriteTokens : undefined,
    cachedInputTokens,
    cacheWriteTokens,
    outputTokens: isCounted("output_tokens") ? sum("output_tokens") : undefined,
    reasoningTokens: asCount(asObject(usage.output_tokens_details)?.thinking_tokens) ?? 0,
    oneHourCacheWriteTokens: sum("ephemeral_1h_input_tokens") || undefined,
    serviceTier: serviceTierIn(usage),
    // A search that failed is shown but not billed, so the server's own count prevails.
    hostedCalls: { ...tally(asObjects(body.content).map(hostedToolOf)), ...reportedHostedCalls(usage) }
  })
}

/** A streamed call has its text in `partial_json`. A parsed `input` cannot show that it was cut short. */
const argumentsOf = (block: JsonObject, cutOff: boolean) => {
  const streamed = asText(block.partial_json)
  if (streamed !== undefined) return readArguments(streamed, cutOff)
  return cutOff ? brokenArguments(block.partial_json ?? block.input) : readArguments(block.input, false)
}

const partsOf = (block: JsonObject, cutOff: boolean): Array<OutputPart> => {
  switch (block.type) {
    case "text": {
      const text = asText(block.text)
      return text === undefined ? [] : [textPart(text, asObjects(block.citations))]
    }
    case "thinking": {
      const signature = asText(block.signature)
      const state = signature === undefined ? undefined : WireExtensions.anthropicThinking.make({ signature })
      return [{ type: "reasoning", text: asText(block.thinking) ?? "", ...carrying(state) }]
    }
    case "redacted_thinking": {
      const state = WireExtensions.anthropicThinking.make({ redacted: asText(block.data) ?? "" })
      return [{ type: "reasoning", text: "", extensions: [state] }]
    }
    case "tool_use": {
      const caller = asObject(block.caller)?.type === "direct" ? undefined : block.caller
      return [
        {
          type: "tool-call",
          id: asText(block.id) ?? "",
          name: asText(block.name) ?? "",
          ...argumentsOf(block, cutOff),
          ...carrying(echoOf({ caller, toolset_name: block.toolset_name }))
        }
      ]
    }
    default: {
      const { partial_json: _, ...hosted } = block
      if (asObject(block.input) === undefined) return [nativePart(hosted)]
      // The server runs this call itself, so it is kept whatever its numbers are, unless it was cut off.
      const streamed = asText(asText(block.partial_json)?.trim())
      const input = streamed === undefined ? (cutOff ? undefined : block.input) : parseJson(streamed)
      return asObject(input) && isJson(input) ? [nativePart({ ...hosted, input })] : []
    }
  }
}

export const readAnthropicResponse = (
  body: JsonObject,
  ids: TransportIds,
  countCompaction: boolean,
  binding: Binding | undefined
): ModelCandidate => {
  if (!Array.isArray(body.content)) {
    if (body.message ?? body.detail) throw new ServerFault(body)
    throw modelError("invalid_response", "The response is not from the Messages API: it has no content list")
  }
  const stopReason = asText(body.stop_reason)
  if (stopReason === "server_timeout") throw modelError("timeout", "The server ran out of time for the response")
  if (stopReason === "schema_enforcement_failed") {
    throw modelError("invalid_response", "The server could not hold the response to its schema")
  }
  const finishReason = finishReasons.get(stopReason ?? "end_turn") ?? "other"
  const blocks = asObjects(body.content)
  const output = blocks.flatMap((block, index) => partsOf(block, isCutOff(finishReason) && index === blocks.length - 1))
  const explanation = asText(asObject(body.stop_details)?.explanation)
  if (finishReason === "refusal" && explanation !== undefined) output.push({ type: "refusal", text: explanation })
  return makeCandidate({
    output,
    finishReason,
    usage: anthropicUsage(body, countCompaction),
    model: asText(body.model),
    info: {
      id: asText(body.id),
      ...ids,
      stopReason,
      stopDetails: asObject(body.stop_details),
      usage: asObject(body.usage),
      containerId: asText(asObject(body.container)?.id),
      ...binding
    }
  })
}
