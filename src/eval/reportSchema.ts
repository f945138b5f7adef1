import * as Schema from "effect/Schema"
import { Amount } from "./EvalCase.js"
import { Verdict } from "./Gate.js"
import { Scorecard } from "./summary.js"

/** Scorecards, and what the gate says about each. */
export const Report = Schema.Struct({
  version: Schema.Literal(1),
  agent: Schema.String,
  createdAt: Schema.String,
  /** Whether every provider got through the gate. */
  passed: Schema.Boolean,
  /** All that the evaluation cost, judges included. Absent when that is not known. */
  spentUsd: Schema.optional(Amount),
  /** One for each scorecard, in the same order. */
  verdicts: Schema.Array(Verdict),
  scorecards: Schema.Array(Scorecard)
})
export type Report = typeof Report.Type
