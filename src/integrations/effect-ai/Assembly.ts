import type * as Response from "@effect/ai/Response"
import { isJsonObject, type Json, type JsonObject } from "../../contract/Json.js"
import type { Delta, FinishReason, OutputPart } from "../../contract/Message.js"
import type { ModelCandidate } from "../../contract/ModelCandidate.js"
import { ModelError } from "../../contract/ModelError.js"
import type { ReportedUsage } from "../../contract/Usage.js"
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

const objectOf = (value: Json | undefined): JsonObject => (isJsonObject(value) ? value : {})

const extensionsOf = (metadata: JsonObject) =>
  Object.keys(metadata).length === 0 ? undefined : [Metadata.make(metadata)]

const usageOf = ({ usage }: Response.FinishPart, metadata: JsonObject): ReportedUsage => {
  const { inputTokens, cachedInputTokens, outputTokens, reasoningTokens } = usage
  const reported = { inputTokens, cachedInputTokens, outputTokens, reasoningTokens }
  if (metadata.anthropic === undefined || inputTokens === undefined) return reported
  // The Anthropic Layer leaves cache reads and writes out of its input count, and a budget has to see them.
  const written = objectOf(objectOf(metadata.anthropic).usage).cache_creation_input_tokens
  const cacheWriteTokens = typeof written === "number" ? written : 0
  return { ...reported, cacheWriteTokens, inputTokens: inputTokens + (cachedInputTokens ?? 0) + cacheWriteTokens }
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
  #model: string | undefined
  #finish: Response.FinishPart | undefined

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
      case "tool-call": {
        const call = { type: "tool-call", id: part.id, name: part.name, input: part.params as Json } as const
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
    const finishReason =
      metadata.openai === undefined ? said : openAiFinish(said, { output, usage, unfinished: this.#open.size > 0 })
    return [{ output, finishReason, usage, model: this.#model, extensions: extensionsOf(metadata) }]
  }
}
