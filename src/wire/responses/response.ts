import type { Json, JsonObject } from "../../contract/Json.js"
import { type FinishReason, isCutOff, type OutputPart } from "../../contract/Message.js"
import type { DeferredOutcome, ModelCandidate } from "../../contract/ModelCandidate.js"
import { ModelError } from "../../contract/ModelError.js"
import type { ReportedUsage } from "../../contract/Usage.js"
import { modelError, ServerFault } from "../errors.js"
import { asCount, asObject, asObjects, asText } from "../fields.js"
import {
  brokenArguments,
  carrying,
  echoOf,
  hostedOf,
  makeCandidate,
  nativePart,
  readArguments,
  reportedUsage,
  tally,
  textPart
} from "../output.js"
import * as WireExtensions from "../WireExtensions.js"
import type { TransportIds } from "../WireFormat.js"

/** Reading a page that a search has found is not billed as another search. */
const hostedToolOf = ({ type, action }: JsonObject): string | undefined => {
  const tool = /^(?!function_|custom_)(\w+)_call$/.exec(asText(type) ?? "")?.[1]
  return tool === "web_search" && /^(?:open_page|find)/.test(asText(asObject(action)?.type) ?? "") ? undefined : tool
}

export const responsesUsage = (body: JsonObject): ReportedUsage | undefined => {
  const usage = asObject(body.usage)
  const inputDetails = asObject(usage?.input_tokens_details)
  return reportedUsage({
    inputTokens: asCount(usage?.input_tokens),
    cachedInputTokens: asCount(inputDetails?.cached_tokens) ?? 0,
    cacheWriteTokens: asCount(inputDetails?.cache_write_tokens) ?? 0,
    outputTokens: asCount(usage?.output_tokens),
    reasoningTokens: asCount(asObject(usage?.output_tokens_details)?.reasoning_tokens) ?? 0,
    serviceTier: asText(body.service_tier),
    hostedCalls: tally(asObjects(body.output).map(hostedToolOf))
  })
}

const messageParts = (item: JsonObject): Array<OutputPart> => {
  const echo = echoOf({ id: asText(item.id), phase: item.phase })
  const content = typeof item.content === "string" ? [{ text: item.content }] : item.content
  return asObjects(content).flatMap((part): Array<OutputPart> => {
    if (part.type === "refusal") return [{ type: "refusal", text: asText(part.refusal) ?? "", ...carrying(echo) }]
    const text = asText(part.text)
    return text === undefined ? [] : [textPart(text, asObjects(part.annotations), echo)]
  })
}

const joinedText = (parts: Json | undefined): string =>
  asObjects(parts)
    .map((part) => asText(part.text) ?? "")
    .join("\n\n")

const reasoningPart = (item: JsonObject): OutputPart => {
  const id = asText(item.id)
  const encryptedContent = asText(item.encrypted_content)
  const content = asObjects(item.content)
  const state = WireExtensions.responsesReasoning.make({
    ...(id && { id }),
    ...(encryptedContent && { encryptedContent }),
    summary: asObjects(item.summary),
    ...(content.length > 0 && { content })
  })
  return { type: "reasoning", text: joinedText(item.content) || joinedText(item.summary), extensions: [state] }
}

const partsOf = (item: JsonObject, cutOff: boolean): Array<OutputPart> => {
  switch (item.type) {
    case "message":
      return messageParts(item)
    case "reasoning":
      return [reasoningPart(item)]
    case "function_call":
      return [
        {
          type: "tool-call",
          id: asText(item.call_id) ?? "",
          name: asText(item.name) ?? "",
          ...(item.status === "incomplete"
            ? brokenArguments(item.arguments ?? "")
            : readArguments(item.arguments, cutOff)),
          ...carrying(echoOf({ id: asText(item.id), namespace: item.namespace, caller: item.caller }))
        }
      ]
    case "mcp_approval_request":
      return [
        {
          type: "tool-call",
          id: asText(item.id) ?? "",
          // Prefixed, so that a remote tool never falls under the rule of a local one with the same name.
          name: `mcp__${item.server_label}__${item.name}`,
          ...readArguments(item.arguments, cutOff),
          native: { effect: "write" },
          extensions: [hostedOf(item)]
        }
      ]
    default:
      return [nativePart(item)]
  }
}

const finishOf = (status: string, incompleteReason: string | undefined): FinishReason => {
  if (status === "failed") throw modelError("server", "The response failed, and the server gave no reason")
  if (status === "cancelled") {
    throw new ModelError({ reason: "server", message: "The response was cancelled on the server", retryable: false })
  }
  // Whatever the reason, an incomplete response is a cut-off.
  if (status === "incomplete") return incompleteReason === "content_filter" ? "content-filter" : "length"
  return status === "completed" ? "stop" : "other"
}

/** llama.cpp has no `incomplete_details`, and says "completed" when the cap stopped it. Only the count shows that. */
const stoppedSilently = (body: JsonObject, cap: number | undefined): boolean =>
  body.incomplete_details === undefined && cap !== undefined && asObject(body.usage)?.output_tokens === cap

export const readResponsesResponse = (
  body: JsonObject,
  ids: TransportIds,
  maxOutputTokens?: number
): ModelCandidate | DeferredOutcome => {
  if (body.error) throw new ServerFault(body.error)
  const id = asText(body.id)
  const status = asText(body.status) ?? "completed"
  if (status === "queued" || status === "in_progress") {
    if (id === undefined)
      throw modelError("invalid_response", `The response is ${status}, but has no id to fetch it by`)
    return { type: "deferred", reference: { responseId: id } }
  }
  const incompleteReason = asText(asObject(body.incomplete_details)?.reason)
  const said = finishOf(status, incompleteReason)
  const finishReason = said === "stop" && stoppedSilently(body, maxOutputTokens) ? "length" : said
  if (!Array.isArray(body.output)) {
    if (body.message ?? body.detail) throw new ServerFault(body)
    throw modelError("invalid_response", "The response is not from the Responses API: it has no output list")
  }
  return makeCandidate({
    output: asObjects(body.output).flatMap((item) => partsOf(item, isCutOff(finishReason))),
    finishReason,
    usage: responsesUsage(body),
    model: asText(body.model),
    info: {
      id,
      ...ids,
      stopReason: incompleteReason ?? status,
      usage: asObject(body.usage),
      stored: typeof body.store === "boolean" ? body.store : undefined,
      conversationId: asText(asObject(body.conversation)?.id)
    }
  })
}
