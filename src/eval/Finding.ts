import type * as Effect from "effect/Effect"
import type { EvalCase, ScoreEvidence } from "./EvalCase.js"
import type { Run } from "./Run.js"

export interface Subject {
  readonly case: EvalCase
  readonly run: Run
}

export interface Finding {
  readonly passed: boolean
  /** The evaluator's name when absent. */
  readonly name?: string | undefined
  readonly message?: string | undefined
  readonly value?: number | undefined
  readonly evidence?: ReadonlyArray<ScoreEvidence> | undefined
}

/** An empty list says that the evaluator does not apply to the case. */
export type Findings = boolean | Finding | ReadonlyArray<Finding>

/** A case and its run in, scores with evidence out. If it fails, throws or hangs, the trial is an error. */
export interface Evaluator<R = never> {
  readonly name: string
  readonly modelJudged?: boolean | undefined
  readonly evaluate: (subject: Subject) => Effect.Effect<Findings, unknown, R>
}
