import { type AgentOutputItem, type Model, ModelBehaviorError, type ModelRequest, Usage } from "@openai/agents"
import { isJsonObject, type JsonObject } from "../../contract/Json.js"
import { type Delta, type FinishReason, isCutOff } from "../../contract/Message.js"
import type { ReportedUsage } from "../../contract/Usage.js"
import { emptyEndingError } from "../../model/readAnswer.js"
import { finishOf, gaveUp } from "../../wire/chat/finish.js"
import { chatUsage } from "../../wire/chat/response.js"
import { modelError, ServerFault } from "../../wire/errors.js"
import { asCount, asObject, asObjects, asText } from "../../wire/fields.js"
import { reportedUsage } from "../../wire/output.js"
import { responsesUsage } from "../../wire/responses/response.js"

/** One answer of a native model. */
export interface Answer {
  readonly output: ReadonlyArray<AgentOutputItem>
  /** Why the model did not finish, if it did not. */
  readonly cutOff: FinishReason | undefined
  /** For the SDK. */
  readonly usage: Usage
  readonly reported: ReportedUsage | undefined
  readonly model: string | undefined
  readonly responseId: string | undefined
  readonly requestId: string | undefined
}

type SdkResponse = Omit<Answer, "cutOff" | "model" | "reported">

const countsOf = (usage: Usage): ReportedUsage | undefined =>
  reportedUsage({
    inputTokens: asCount(usage.inputTokens),
    cachedInputTokens: asCount(usage.inputTokensDetails[0]?.cached_tokens),
    cacheWriteTokens: asCount(usage.inputTokensDetails[0]?.cache_write_tokens),
    outputTokens: asCount(usage.outputTokens),
    reasoningTokens: asCount(usage.outputTokensDetails[0]?.reasoning_tokens)
  })

/** The SDK runs these itself, unless the shell is a hosted one, whose fee is for its container. */
const isLocalCall = ({ type }: JsonObject): boolean => type === "shell_call" || type === "apply_patch_call"

const showsSomething = (item: AgentOutputItem): boolean =>
  "role" in item && item.role === "assistant"
    ? item.content.some((part) => part.type !== "output_text" || part.text.trim() !== "")
    : item.type !== "reasoning"

/** What the SDK's own response leaves out, read from the server's events. It would run a call that was cut off. */
class Wire {
  model: string | undefined
  /** Absent for a model that speaks neither of OpenAI's formats. */
  ending: FinishReason | "unfinished" | undefined
  fault: ServerFault | undefined
  reported: ReportedUsage | undefined

  /** Takes a Responses event, a Chat Completions chunk, or a whole response of either. */
  read(event: JsonObject): void {
    const body = asObject(event.response) ?? event
    this.model = asText(body.model) ?? this.model
    if (Array.isArray(body.choices)) this.#readChat(body)
    else if (body.status === "failed" || event.type === "error") this.fault = new ServerFault(body.error ?? body)
    else if (Array.isArray(body.output)) this.#readResponse(body)
  }

  #readChat(body: JsonObject): void {
    const [choice = {}] = asObjects(body.choices)
    const { raw, reason } = finishOf(choice)
    if (reason === "error") throw gaveUp(raw)
    if (raw === undefined && choice.message === undefined) this.ending ??= "unfinished"
    else if (!this.#cutOff) this.ending = reason
    this.reported = chatUsage(body) ?? this.reported
  }

  #readResponse(body: JsonObject): void {
    const status = asText(body.status) ?? "completed"
    const cutOff = asObject(body.incomplete_details)?.reason === "content_filter" ? "content-filter" : "length"
    this.ending = status === "completed" ? "stop" : status === "incomplete" ? cutOff : "unfinished"
    this.reported = responsesUsage({ ...body, output: asObjects(body.output).filter((item) => !isLocalCall(item)) })
  }

  get #cutOff(): FinishReason | undefined {
    const { ending = "stop" } = this
    return ending !== "unfinished" && isCutOff(ending) ? ending : undefined
  }

  /** Throws unless the response is known to have ended, and to be an answer. */
  answer(response: SdkResponse | undefined): Answer {
    const { ending, fault, model } = this
    if (fault) throw fault
    if (!response || ending === "unfinished") throw modelError("truncated", "The response ended before it was complete")
    const reported = this.reported ?? countsOf(response.usage)
    const isEmpty = ending === "other" && !response.output.some(showsSomething)
    if (isEmpty) throw emptyEndingError({ output: [], finishReason: ending, usage: reported })
    return { ...response, cutOff: this.#cutOff, model, reported }
  }

  /** The SDK throws on some responses that were cut off. They are still answers, with tokens to charge. */
  recover(error: unknown): Answer {
    // Unstreamed, its message is all that tells.
    const isIncomplete = error instanceof ModelBehaviorError && error.message.includes("response.incomplete")
    if (isIncomplete && !this.#cutOff) this.ending = "length"
    if (!this.#cutOff) throw this.fault ?? error
    return this.answer({ output: [], usage: new Usage(), responseId: undefined, requestId: undefined })
  }
}

const whole = async (model: Model, request: ModelRequest, wire: Wire): Promise<Answer> => {
  const { output, usage, responseId, requestId, providerData } = await model.getResponse(request)
  if (providerData) wire.read(providerData)
  return wire.answer({ output, usage, responseId, requestId })
}

const streamed = async (
  model: Model,
  request: ModelRequest,
  wire: Wire,
  onDelta: (delta: Delta) => void
): Promise<Answer> => {
  let done: SdkResponse | undefined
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
  return wire.answer(done)
}

/** Streams when it is given somewhere to send deltas. */
export const callModel = (model: Model, request: ModelRequest, onDelta?: (delta: Delta) => void): Promise<Answer> => {
  const wire = new Wire()
  const answer = onDelta ? streamed(model, request, wire, onDelta) : whole(model, request, wire)
  return answer.catch((error) => wire.recover(error))
}
