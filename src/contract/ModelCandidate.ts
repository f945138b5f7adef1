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

/** The answer will come later. The run parks until the host settles it with a candidate. */
export const DeferredOutcome = Schema.Struct({
  type: Schema.Literal("deferred"),
  /** Whatever the host needs to fetch the answer. */
  reference: Schema.optional(Json),
  extensions: Extensions
})
export type DeferredOutcome = typeof DeferredOutcome.Type
