import {
  type AgentOutputItem,
  type Model,
  ModelBehaviorError,
  type ModelRequest,
  type ModelSettings,
  OpenAIChatCompletionsModel,
  Usage
} from "@openai/agents"
import { isJsonObject, type JsonObject } from "../../contract/Json.js"
import { type Delta, type FinishReason, isCutOff } from "../../contract/Message.js"
import type { ReportedUsage } from "../../contract/Usage.js"
import { finishOf, gaveUp } from "../../wire/chat/finish.js"
import { modelError, ServerFault } from "../../wire/errors.js"
import { asCount, asObject, asObjects, asText } from "../../wire/fields.js"
import { reportedUsage } from "../../wire/output.js"
import { MIN_OUTPUT_TOKENS } from "../../wire/responses/request.js"

/** One answer of a native model. */
export interface Answer {
  readonly output: ReadonlyArray<AgentOutputItem>
  /** Why the model did not finish, if it did not. */
  readonly cutOff: FinishReason | undefined
  readonly usage: Usage
  readonly model: string | undefined
  readonly responseId: string | undefined
  readonly requestId: string | undefined
}

// The SDK sends these as they are, over its own `maxTokens`.
const rawCapIn = ({ providerData }: ModelSettings): string | undefined =>
  ["max_output_tokens", "max_completion_tokens", "max_tokens"].find((key) => asCount(providerData?.[key]))

export const requestedCap = (settings: ModelSettings): number | undefined => {
  const key = rawCapIn(settings)
  return key === undefined ? settings.maxTokens : settings.providerData?.[key]
}

export const withCap = (settings: ModelSettings, cap: number, model: Model, name = ""): ModelSettings => {
  const isChat = model instanceof OpenAIChatCompletionsModel
  const tokens = isChat ? cap : Math.max(cap, MIN_OUTPUT_TOKENS)
  // OpenAI's reasoning models refuse `max_tokens`, which is what the SDK sends.
  const key = rawCapIn(settings) ?? (isChat && /^(?:gpt-[5-9]|o\d)/.test(name) ? "max_completion_tokens" : undefined)
  if (key === undefined) return { ...settings, maxTokens: tokens }
  return { ...settings, maxTokens: undefined, providerData: { ...settings.providerData, [key]: tokens } }
}

export const countsOf = (usage: Usage): ReportedUsage | undefined =>
  reportedUsage({
    inputTokens: asCount(usage.inputTokens),
    cachedInputTokens: asCount(usage.inputTokensDetails[0]?.cached_tokens),
    cacheWriteTokens: asCount(usage.inputTokensDetails[0]?.cache_write_tokens),
    outputTokens: asCount(usage.outputTokens),
    reasoningTokens: asCount(usage.outputTokensDetails[0]?.reasoning_tokens)
  })

/** What the SDK's own response leaves out, read from the server's events. It would run a call that was cut off. */
class Wire {
  model: string | undefined
  cutOff: FinishReason | undefined
  fault: ServerFault | undefined
  usage: Usage = new Usage()
  /** A Chat Completions stream has begun and has not said why it ends. */
  unfinished: boolean | undefined

  /** Takes a Responses event, a Chat Completions chunk, or a whole response of either. */
  read(event: JsonObject): void {
    const body = asObject(event.response) ?? event
    this.model = asText(body.model) ?? this.model
    if (Array.isArray(body.choices)) {
      const { raw, reason } = finishOf(asObjects(body.choices)[0] ?? {})
      if (reason === "error") throw gaveUp(raw)
      this.unfinished = raw === undefined && this.unfinished !== false
      if (isCutOff(reason)) this.cutOff = reason
    } else if (body.status === "incomplete") {
      this.cutOff = asObject(body.incomplete_details)?.reason === "content_filter" ? "content-filter" : "length"
    } else if (body.status === "failed" || event.type === "error") {
      this.fault = new ServerFault(body.error ?? body)
    }
    const usage = asObject(body.usage)
    if (usage === undefined) return
    const inputTokens = asCount(usage.input_tokens ?? usage.prompt_tokens)
    this.usage = new Usage({ inputTokens, outputTokens: asCount(usage.output_tokens ?? usage.completion_tokens) })
  }

  /** The SDK throws on some responses that were cut off. They are still answers, with tokens to charge. */
  recover(error: unknown): Answer {
    // Unstreamed, its message is all that tells.
    const isIncomplete = error instanceof ModelBehaviorError && error.message.includes("response.incomplete")
    const cutOff = this.cutOff ?? (isIncomplete ? "length" : undefined)
    if (cutOff === undefined) throw this.fault ?? error
    return { output: [], cutOff, usage: this.usage, model: this.model, responseId: undefined, requestId: undefined }
  }
}

const whole = async (model: Model, request: ModelRequest, wire: Wire): Promise<Answer> => {
  const { output, usage, responseId, requestId, providerData } = await model.getResponse(request)
  if (providerData) wire.read(providerData)
  return { output, cutOff: wire.cutOff, usage, model: wire.model, responseId, requestId }
}

const streamed = async (
  model: Model,
  request: ModelRequest,
  wire: Wire,
  onDelta: (delta: Delta) => void
): Promise<Answer> => {
  let done: Omit<Answer, "cutOff" | "model"> | undefined
  for await (const event of model.getStreamedResponse(request)) {
    if (event.type === "output_text_delta") onDelta({ kind: "text.delta", text: event.delta })
    else if (event.type === "model" && isJsonObject(event.event)) {
      const { type, delta } = event.event
      const isReasoning = type === "response.reasoning_summary_text.delta" && typeof delta === "string"
      if (isReasoning) onDelta({ kind: "reasoning.delta", text: delta })
      else wire.read(event.event)
    } else if (event.type === "response_done") {
      const { output, usage, id, requestId } = event.response
      done = { output, usage: new Usage(usage), responseId: id, requestId }
    }
  }
  // An aborted stream ends without throwing.
  request.signal?.throwIfAborted()
  if (done === undefined || wire.unfinished) throw modelError("truncated", "The response ended before it was complete")
  return { ...done, cutOff: wire.cutOff, model: wire.model }
}

/** Streams when it is given somewhere to send deltas. */
export const callModel = (model: Model, request: ModelRequest, onDelta?: (delta: Delta) => void): Promise<Answer> => {
  const wire = new Wire()
  const answer = onDelta ? streamed(model, request, wire, onDelta) : whole(model, request, wire)
  return answer.catch((error) => wire.recover(error))
}
