import type * as Response from "@effect/ai/Response"
import { type Json, type JsonObject, objectOf } from "../../contract/Json.js"
import type { Delta, FinishReason, OutputPart } from "../../contract/Message.js"
import type { ModelCandidate } from "../../contract/ModelCandidate.js"
import { ModelError } from "../../contract/ModelError.js"
import type { ToolSpec } from "../../contract/Tool.js"
import type { ReportedUsage } from "../../contract/Usage.js"
import { anthropicUsage } from "../../wire/anthropic/response.js"
import { asText } from "../../wire/fields.js"
import { readArguments } from "../../wire/output.js"
import { errorOf } from "./errors.js"
import { Metadata } from "./metadata.js"
import { openAiFinish } from "./openAiFinish.js"
import type { Offered } from "./request.js"

type Part = Response.StreamPart<Offered["tools"]>

interface Draft {
  readonly part: Exclude<OutputPart, { readonly type: "native" }>
  text: string
  metadata: JsonObject
}

const asJson = (value: unknown): Json => JSON.parse(JSON.stringify(value ?? null))

const extensionsOf = (metadata: JsonObject) =>
  Object.keys(metadata).length === 0 ? undefined : [Metadata.make(metadata)]

const usageOf = ({ usage }: Response.FinishPart, metadata: JsonObject): ReportedUsage => {
  const { inputTokens, cachedInputTokens, outputTokens, reasoningTokens } = usage
  const reported = { inputTokens, cachedInputTokens, outputTokens, reasoningTokens }
  if (metadata.anthropic === undefined)
    return { ...reported, serviceTier: asText(objectOf(metadata.openai).serviceTier) }
  // The Anthropic Layer leaves cache reads and writes out of its input count, and a budget has to see them.
  const counts = { input_tokens: inputTokens, cache_read_input_tokens: cachedInputTokens, output_tokens: outputTokens }
  return anthropicUsage({ usage: { ...objectOf(objectOf(metadata.anthropic).usage), ...counts } }, false) ?? reported
}

const finishReasonOf = ({ reason }: Response.FinishPart): FinishReason => {
  if (reason !== "error") return reason === "unknown" ? "other" : reason
  throw new ModelError({ reason: "server", message: "The model finished with an error", retryable: true })
}

/** Builds a candidate from the parts of one `streamText`. */
export class Assembly {
  readonly #drafts = new Map<string | symbol, Draft>()
  /** The texts and calls that have started and not ended. */
  readonly #open = new Set<string>()
  /** The text of each call's arguments, where the Layer streams it. */
  readonly #arguments = new Map<string, string>()
  #model: string | undefined
  #finish: Response.FinishPart | undefined

  constructor(readonly tools: ReadonlyArray<ToolSpec>) {}

  #write(type: "text" | "reasoning", part: Part & { readonly id: string }, text: string): ReadonlyArray<Delta> {
    const key = `${type} ${part.id}`
    const draft = this.#drafts.get(key) ?? { part: { type, text: "" }, text: "", metadata: {} }
    this.#drafts.set(key, draft)
    draft.text += text
    if (Object.keys(part.metadata).length > 0)
      draft.metadata = { ...draft.metadata, ...objectOf(asJson(part.metadata)) }
    return text === "" ? [] : [{ kind: `${type}.delta`, text }]
  }

  /** Takes the next part, and gives its deltas. It throws on an error part. */
  add(part: Part): ReadonlyArray<Delta> {
    if (part.type === "text-start" || part.type === "tool-params-start") this.#open.add(part.id)
    if (part.type === "text-end" || part.type === "tool-params-end") this.#open.delete(part.id)
    switch (part.type) {
      case "text-start":
      case "text-end":
        return this.#write("text", part, "")
      case "text-delta":
        return this.#write("text", part, part.delta)
      case "reasoning-start":
      case "reasoning-end":
        return this.#write("reasoning", part, "")
      case "reasoning-delta":
        return this.#write("reasoning", part, part.delta)
      case "tool-params-delta":
        this.#arguments.set(part.id, (this.#arguments.get(part.id) ?? "") + part.delta)
        return []
      case "tool-call": {
        // The Layer has parsed the arguments, and only their text still has the digits of a long integer.
        const parsed = readArguments(part.params as Json, false)
        const text = this.#arguments.get(part.id)
        const given = parsed.rawInput !== undefined && text ? readArguments(text, false) : parsed
        this.#arguments.delete(part.id)
        const call = { type: "tool-call", id: part.id, name: part.name, ...given } as const
        if (!part.providerExecuted) {
          this.#drafts.set(Symbol(), { part: call, text: "", metadata: objectOf(asJson(part.metadata)) })
        }
        return []
      }
      case "response-metadata":
        if (part.modelId._tag === "Some") this.#model = part.modelId.value
        return []
      case "finish":
        this.#finish = part
        return []
      case "error":
        throw errorOf(part.error)
      default:
        return []
    }
  }

  /** Nothing unless the finish part came, since a stream that ends early looks like success. */
  candidates(): ReadonlyArray<ModelCandidate> {
    if (this.#finish === undefined) return []
    const metadata = objectOf(asJson(this.#finish.metadata))
    const output = [...this.#drafts.values()].map(({ part, text, metadata }): OutputPart => {
      const extensions = extensionsOf(metadata)
      return part.type === "tool-call" ? { ...part, extensions } : { ...part, text, extensions }
    })
    const usage = usageOf(this.#finish, metadata)
    const said = finishReasonOf(this.#finish)
    const answer = { output, usage, unfinished: this.#open.size > 0, tools: this.tools }
    const finishReason = metadata.openai === undefined ? said : openAiFinish(said, answer)
    if (finishReason === "other" && output.some((part) => part.type === "tool-call")) {
      const message = "The response ended for an unknown reason, so its calls may be incomplete"
      throw new ModelError({ reason: "invalid_response", message, retryable: true, usage })
    }
    return [{ output, finishReason, usage, model: this.#model, extensions: extensionsOf(metadata) }]
  }
}
