import { type JsonObject, objectOf } from "../../contract/Json.js"
import { type Delta, type FinishReason, isCutOff, type OutputPart } from "../../contract/Message.js"
import type { ModelCandidate } from "../../contract/ModelCandidate.js"
import type { ReportedUsage } from "../../contract/Usage.js"
import type { AnswerSize } from "../../wire/AnswerSize.js"
import { modelError, ServerFault } from "../../wire/errors.js"
import { asCount, asText } from "../../wire/fields.js"
import { brokenArguments, carrying, makeCandidate, readArguments, reportedUsage } from "../../wire/output.js"
import { Custom, type Finish, Metadata, type StreamPart } from "./specification.js"

interface Draft {
  readonly type: "text" | "reasoning" | "tool-call" | "custom"
  readonly id: string
  /** A tool's name, or the kind of custom content. */
  name: string
  text: string
  ended: boolean
  readonly metadata: Record<string, JsonObject>
}

const asJson = (value: JsonObject): JsonObject => JSON.parse(JSON.stringify(value))

const metadataOf = (metadata: JsonObject = {}) =>
  Object.keys(metadata).length === 0 ? undefined : Metadata.make(asJson(metadata))

const partOf = ({ type, id, name, text, ended, metadata }: Draft, cutOff: boolean): OutputPart => {
  if (type === "custom") {
    return { type: "native", extensions: [Custom.make({ type, kind: name, providerOptions: asJson(metadata) })] }
  }
  const extensions = carrying(metadataOf(metadata))
  if (type !== "tool-call") return { type, text, ...extensions }
  return { type, id, name, ...(ended ? readArguments(text, cutOff) : brokenArguments(text)), ...extensions }
}

type Said = Exclude<Finish["finishReason"], string>

/** These give a reason only for a response that is incomplete or failed, and with a call in it say "tool-calls". */
const explainsOnlyFaults = /^(?:openai|azure)\.responses$/

const saidBy = (provider: string, given: Finish["finishReason"] = "interrupted"): Said => {
  if (typeof given === "string") return { unified: given }
  const hidesFault = given.unified === "tool-calls" && given.raw && explainsOnlyFaults.test(provider)
  return hidesFault ? { ...given, unified: "other" } : given
}

const finishReasonOf = ({ unified, raw }: Said, hasCalls: boolean): FinishReason => {
  if (unified === "error") throw modelError("server", `The model finished with an error: ${raw ?? "no reason given"}`)
  if (unified === "stop" || unified === "tool-calls") return "stop"
  if (unified === "length" || unified === "content-filter") return unified
  if (/context_window|max_tokens/i.test(raw ?? "")) return "length"
  // Providers add a finish part of their own to a stream that just stops.
  if (unified === "interrupted" || !raw) throw modelError("truncated", "The stream ended before the model had finished")
  if (hasCalls) throw modelError("invalid_response", `The response ended with ${raw}, so its calls may be incomplete`)
  return "other"
}

/** Builds a candidate from the parts of one `doStream`. */
export class Assembly {
  readonly #drafts: Array<Draft> = []
  readonly #latest = new Map<string, Draft>()
  #model: string | undefined
  #finish: Finish | undefined

  constructor(
    readonly size: AnswerSize,
    readonly provider: string
  ) {}

  #write(type: Draft["type"], id: string, part: StreamPart, text = ""): Draft {
    let draft = this.#latest.get(`${type} ${id}`)
    // Providers use an id again once its part has ended, and some give one id to every call.
    if (draft === undefined || part.type.endsWith("-start") || draft.ended) {
      draft = { type, id, name: "", text: "", ended: false, metadata: Object.create(null) }
      this.#latest.set(`${type} ${id}`, draft)
      this.#drafts.push(draft)
    }
    this.size.keep(text.length)
    draft.text += text
    // A signature may come with any piece of its part.
    for (const [provider, fields] of Object.entries(part.providerMetadata ?? {})) {
      const given = Object.entries(objectOf(fields)).filter(([, value]) => value !== undefined && value !== null)
      draft.metadata[provider] = { ...draft.metadata[provider], ...Object.fromEntries(given) }
    }
    return draft
  }

  /** Takes the next part, and gives its delta if it has one. It throws on an error part. */
  add(part: StreamPart): Delta | undefined {
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const type = part.type.startsWith("text") ? "text" : "reasoning"
        const text = "delta" in part ? part.delta : ""
        this.#write(type, part.id, part, text)
        return text === "" ? undefined : { kind: `${type}.delta`, text }
      }
      case "tool-input-start":
        if (!part.providerExecuted) this.#write("tool-call", part.id, part).name = part.toolName
        return
      case "tool-input-delta":
        if (this.#latest.has(`tool-call ${part.id}`)) this.#write("tool-call", part.id, part, part.delta)
        return
      case "tool-call":
        if (part.providerExecuted) return
        Object.assign(this.#write("tool-call", part.toolCallId, part), {
          name: part.toolName,
          text: part.input,
          ended: true
        })
        return
      case "custom":
        Object.assign(this.#write("custom", "", part), { name: part.kind, ended: true })
        return
      case "response-metadata":
        this.#model = part.modelId ?? this.#model
        return
      case "finish":
        this.#finish = part
        return
      case "error":
        throw part.error instanceof Error ? part.error : new ServerFault(asJson({ error: part.error as JsonObject }))
    }
  }

  get usage(): ReportedUsage | undefined {
    const { inputTokens: input, outputTokens: output, raw } = this.#finish?.usage ?? {}
    return reportedUsage({
      inputTokens: asCount(input?.total),
      cachedInputTokens: asCount(input?.cacheRead),
      cacheWriteTokens: asCount(input?.cacheWrite),
      oneHourCacheWriteTokens: asCount(objectOf(raw?.cache_creation).ephemeral_1h_input_tokens),
      outputTokens: asCount(output?.total),
      reasoningTokens: asCount(output?.reasoning),
      serviceTier: asText(objectOf(this.#finish?.providerMetadata?.openai).serviceTier ?? raw?.service_tier)
    })
  }

  candidate(requestId: string | undefined): ModelCandidate {
    const said = saidBy(this.provider, this.#finish?.finishReason)
    const finishReason = finishReasonOf(
      said,
      this.#drafts.some(({ type }) => type === "tool-call")
    )
    return makeCandidate({
      output: this.#drafts.map((draft) => partOf(draft, isCutOff(finishReason))),
      finishReason,
      usage: this.usage,
      model: this.#model,
      info: { requestId, stopReason: said.raw },
      echo: metadataOf(this.#finish?.providerMetadata)
    })
  }
}
