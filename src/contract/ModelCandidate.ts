import * as Schema from "effect/Schema"
import { Json } from "./Json.js"
import { Extensions, FinishReason, OutputPart } from "./Message.js"
import { ReportedUsage } from "./Usage.js"

/** The answer to one model call. */
export const ModelCandidate = Schema.Struct({
  output: Schema.Array(OutputPart),
  /** Taken as "tool-calls" or "stop" when absent, by whether the output holds a call. */
  finishReason: Schema.optional(FinishReason),
  usage: Schema.optional(ReportedUsage),
  /** The model that answered, as the server names it. */
  model: Schema.optional(Schema.String),
  extensions: Extensions
})
export type ModelCandidate = typeof ModelCandidate.Type

export const finishReasonOf = (candidate: ModelCandidate): FinishReason =>
  candidate.finishReason ?? (candidate.output.some((part) => part.type === "tool-call") ? "tool-calls" : "stop")

const withUniqueIds = (output: ReadonlyArray<OutputPart>, step: number): ReadonlyArray<OutputPart> => {
  const given = new Set(output.flatMap((part) => (part.type === "tool-call" ? [part.id] : [])))
  const used = new Set([""])
  return output.map((part, index) => {
    if (part.type !== "tool-call") return part
    let id = part.id
    if (used.has(id)) {
      id = `call_${step}_${index}`
      while (given.has(id)) id += "_"
    }
    used.add(id)
    return id === part.id ? part : { ...part, id }
  })
}

/** A candidate as it is recorded: each call has an id of its own, and a refusal counts however it finished. */
export const normalised = (
  candidate: ModelCandidate,
  step: number
): ModelCandidate & { readonly finishReason: FinishReason } => ({
  ...candidate,
  output: withUniqueIds(candidate.output, step),
  finishReason: candidate.output.some((part) => part.type === "refusal") ? "refusal" : finishReasonOf(candidate)
})

/** The answer will come later. The run parks until the host settles it with a candidate. */
export const DeferredOutcome = Schema.Struct({
  type: Schema.Literal("deferred"),
  /** Whatever the host needs to fetch the answer. */
  reference: Schema.optional(Json),
  extensions: Extensions
})
export type DeferredOutcome = typeof DeferredOutcome.Type
