import type { JsonObject } from "../../contract/Json.js"
import { isCutOff, type OutputPart, type ToolCallPart } from "../../contract/Message.js"
import type { ModelCandidate } from "../../contract/ModelCandidate.js"
import type { ReportedUsage } from "../../contract/Usage.js"
import { modelError, ServerFault } from "../errors.js"
import { asCount, asObject, asObjects, asText } from "../fields.js"
import {
  carrying,
  echoOf,
  makeCandidate,
  readArguments,
  reportedHostedCalls,
  reportedUsage,
  textPart
} from "../output.js"
import * as WireExtensions from "../WireExtensions.js"
import type { TransportIds } from "../WireFormat.js"
import { contentReader } from "./content.js"
import { finishOf, gaveUp } from "./finish.js"

export const firstChoice = (body: JsonObject): JsonObject | undefined =>
  asObjects(body.choices).find((choice) => !choice.index)

/** Groq reports a stream's usage under a key of its own. */
const rawUsage = (body: JsonObject) => asObject(body.usage) ?? asObject(asObject(body.x_groq)?.usage)

export const chatUsage = (body: JsonObject): ReportedUsage | undefined => {
  const usage = rawUsage(body)
  if (usage === undefined) return undefined
  const input = asCount(usage.prompt_tokens)
  const completion = asCount(usage.completion_tokens)
  const inputDetails = asObject(usage.prompt_tokens_details)
  // xAI and Gemini count reasoning in the total only.
  const uncounted =
    input === undefined || completion === undefined
      ? 0
      : Math.max(0, (asCount(usage.total_tokens) ?? 0) - input - completion)
  return reportedUsage({
    inputTokens: input,
    cachedInputTokens: asCount(inputDetails?.cached_tokens) ?? asCount(usage.prompt_cache_hit_tokens) ?? 0,
    cacheWriteTokens: asCount(inputDetails?.cache_write_tokens) ?? 0,
    outputTokens: completion === undefined ? undefined : completion + uncounted,
    reasoningTokens: asCount(asObject(usage.completion_tokens_details)?.reasoning_tokens) || uncounted,
    serviceTier: asText(body.service_tier),
    hostedCalls: reportedHostedCalls(usage)
  })
}

const contentParts = (message: JsonObject): Array<OutputPart> => {
  const found = { "text.delta": "", "reasoning.delta": "" }
  const content = contentReader((kind, piece) => {
    found[kind] += piece
  })
  content.take(message)
  content.end()

  const parts: Array<OutputPart> = []
  const details = asObjects(message.reasoning_details)
  const inReasoningContent = typeof message.reasoning_content === "string"
  const state =
    inReasoningContent || details.length > 0
      ? WireExtensions.chatReasoning.make({ inReasoningContent, ...(details.length > 0 && { details }) })
      : undefined
  if (found["reasoning.delta"] !== "" || state !== undefined) {
    parts.push({ type: "reasoning", text: found["reasoning.delta"], ...carrying(state) })
  }
  if (found["text.delta"] !== "") parts.push(textPart(found["text.delta"], asObjects(message.annotations)))
  const refusal = asText(message.refusal)
  if (refusal !== undefined) parts.push({ type: "refusal", text: refusal })
  return parts
}

const callPart = (call: JsonObject, cutOff: boolean): ToolCallPart => {
  const target = asObject(call.function)
  return {
    type: "tool-call",
    id: asText(call.id) ?? "",
    name: asText(target?.name) ?? "",
    ...readArguments(target?.arguments, cutOff),
    ...carrying(echoOf({ extra_content: call.extra_content }))
  }
}

export const readChatResponse = (body: JsonObject, ids: TransportIds): ModelCandidate => {
  const choice = firstChoice(body)
  if (choice?.error) throw new ServerFault(choice.error)
  if (choice === undefined && (body.message ?? body.detail)) throw new ServerFault(body)
  const message = asObject(choice?.message)
  if (choice === undefined || message === undefined) {
    throw modelError("invalid_response", "The response is not a chat completion: it has no choice with a message")
  }
  const { raw, reason } = finishOf(choice)
  if (reason === "error") throw gaveUp(raw)
  const listed = asObjects(message.tool_calls)
  const calls = listed.length === 0 && message.function_call ? [{ function: message.function_call }] : listed
  return makeCandidate({
    output: [...contentParts(message), ...calls.map((call) => callPart(call, isCutOff(reason)))],
    finishReason: reason,
    usage: chatUsage(body),
    model: asText(body.model),
    info: { id: asText(body.id), ...ids, stopReason: raw, usage: rawUsage(body) },
    echo: echoOf({ extra_content: message.extra_content })
  })
}
