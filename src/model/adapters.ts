import type { AnthropicBody } from "../wire/anthropic/body.js"
import { defaultCapFor } from "../wire/anthropic/models.js"
import { type AnthropicOptions, anthropicRequest, bindingOf } from "../wire/anthropic/request.js"
import { anthropicUsage, readAnthropicResponse } from "../wire/anthropic/response.js"
import { anthropicAssembler } from "../wire/anthropic/stream.js"
import { fittingTheSdk } from "../wire/anthropic/unstreamed.js"
import type { ChatCompletionsBody } from "../wire/chat/body.js"
import { type ChatCompletionsOptions, chatRequest } from "../wire/chat/request.js"
import { chatUsage, readChatResponse } from "../wire/chat/response.js"
import { chatAssembler } from "../wire/chat/stream.js"
import { makeAdapter, type Send, type WireAdapter } from "../wire/makeAdapter.js"
import type { ResponsesBody } from "../wire/responses/body.js"
import { MIN_OUTPUT_TOKENS, type ResponsesOptions, responsesRequest } from "../wire/responses/request.js"
import { readResponsesResponse, responsesUsage } from "../wire/responses/response.js"
import { responsesAssembler } from "../wire/responses/stream.js"
import { alwaysAsks } from "../wire/traces.js"
import { anthropicThinking, chatReasoning, responsesReasoning } from "../wire/WireExtensions.js"

export type { ModelAdapter, ModelCall, ModelContext, ModelProfile } from "../contract/ModelAdapter.js"
export type { DeferredOutcome, ModelCandidate } from "../contract/ModelCandidate.js"
export { ModelError } from "../contract/ModelError.js"
export { type HttpSendOptions, httpSend } from "../wire/httpSend.js"
export { readBackgroundResponse } from "../wire/responses/background.js"
export * as WireExtensions from "../wire/WireExtensions.js"
export type {
  AnthropicBody,
  AnthropicOptions,
  ChatCompletionsBody,
  ChatCompletionsOptions,
  ResponsesBody,
  ResponsesOptions,
  Send,
  WireAdapter
}

/** OpenAI's Chat Completions, and the many servers that copy it. */
export const chatCompletionsAdapter = (given: Send<ChatCompletionsBody> | ChatCompletionsOptions): WireAdapter => {
  const options = typeof given === "function" ? { send: given } : given
  return makeAdapter(
    {
      provider: "chat-completions",
      capabilities: [],
      reasoning: chatReasoning,
      request: chatRequest(options),
      format: { assemble: chatAssembler, read: readChatResponse, usage: chatUsage }
    },
    options
  )
}

/** OpenAI's Responses. */
export const responsesAdapter = (given: Send<ResponsesBody> | ResponsesOptions): WireAdapter => {
  const options = typeof given === "function" ? { send: given } : given
  return makeAdapter(
    {
      provider: "responses",
      capabilities: [
        "hosted_tools",
        "server_sessions",
        "deferred_calls",
        ...((options.nativeTools ?? []).every((tool) => alwaysAsks(tool, options.vendor)) ? ["hosted_tool_gating"] : [])
      ],
      minOutputTokens: MIN_OUTPUT_TOKENS,
      joinsConversation: typeof options.serverSession === "object",
      reasoning: responsesReasoning,
      request: responsesRequest(options),
      format: {
        assemble: responsesAssembler,
        read: (body, ids, request) => readResponsesResponse(body, ids, request.max_output_tokens),
        usage: responsesUsage
      }
    },
    options
  )
}

/** Anthropic's Messages. */
export const anthropicAdapter = (given: Send<AnthropicBody> | AnthropicOptions): WireAdapter => {
  const options: AnthropicOptions = typeof given === "function" ? { send: given } : given
  const { countCompaction = false } = options
  const defaultCap = (model: string | undefined) =>
    options.defaultMaxOutputTokens ?? defaultCapFor(model, options.thinkingBudgetTokens)
  return makeAdapter(
    {
      provider: "anthropic",
      capabilities: ["hosted_tools"],
      reasoning: anthropicThinking,
      defaultMaxOutputTokens: defaultCap,
      request: anthropicRequest(options, defaultCap),
      format: {
        assemble: anthropicAssembler,
        read: (body, ids, request) => readAnthropicResponse(body, ids, countCompaction, bindingOf(request, body)),
        usage: (body) => anthropicUsage(body, countCompaction)
      }
    },
    { ...options, send: fittingTheSdk(options.send) }
  )
}
