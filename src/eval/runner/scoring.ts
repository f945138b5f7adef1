import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { clip, describeError } from "../../contract/describe.js"
import type { Harness } from "../../harness/Service.js"
import { type EvalCase, type Expectations, type Score, ScoreEvidence } from "../EvalCase.js"
import type { Evaluator, Subject } from "../Evaluator.js"
import { expectationScores, statusScore } from "../expectations.js"
import { type Judge, judge } from "../judge.js"
import { type Run, runOf, turnsOf } from "../Run.js"

/** Whatever user code does, it ends in a value or a message. Only the caller's own interruption goes through. */
export const contained = <A, R>(
  work: Effect.Effect<A, unknown, R>,
  timeout: Duration.Duration
): Effect.Effect<A, string, R> =>
  work.pipe(
    Effect.catchAllCause((cause) =>
      Effect.fail(Cause.isInterruptedOnly(cause) ? "It interrupted itself" : describeError(Cause.squash(cause)))
    ),
    Effect.timeoutFail({ duration: timeout, onTimeout: () => `It did not finish within ${Duration.format(timeout)}` })
  )

const decodeFindings = Schema.decodeUnknown(
  Schema.Array(
    Schema.Struct({
      passed: Schema.Boolean,
      name: Schema.optional(Schema.String),
      message: Schema.optional(Schema.String),
      value: Schema.optional(Schema.Finite),
      evidence: Schema.optional(Schema.Array(ScoreEvidence))
    })
  )
)

const scoresBy = <R>(
  evaluator: Evaluator<R>,
  subject: Subject,
  timeout: Duration.Duration
): Effect.Effect<Array<Score>, never, R> => {
  const { name: own, modelJudged } = evaluator
  const findings = Effect.suspend(() => evaluator.evaluate(subject)).pipe(
    Effect.flatMap((found) =>
      Effect.mapError(
        decodeFindings(typeof found === "boolean" ? [{ passed: found }] : [found].flat()),
        (error) => `It gave something other than a boolean or findings: ${describeError(error)}`
      )
    )
  )
  return Effect.match(contained(findings, timeout), {
    onFailure: (message): Array<Score> => [{ name: own, status: "error", message, modelJudged, evidence: [] }],
    onSuccess: (found) =>
      found.map(({ passed, name = own, message, value, evidence = [] }): Score => {
        const status = passed ? "passed" : "failed"
        return { name, status, message: message && clip(message), value, modelJudged, evidence }
      })
  })
}

interface Scope {
  readonly expect: Expectations
  readonly run: Run
  /** For a judge, which cannot grade a turn without those before it. */
  readonly soFar: Run
  readonly turn?: number
  readonly checksStatus: boolean
}

/** Each turn that ran with its own expectations, then the whole with the case's. */
const scopesOf = ({ turns, expect = {} }: EvalCase, run: Run): Array<Scope> => {
  const saysStatus = ({ status, stopReason }: Expectations): boolean => (status ?? stopReason) !== undefined
  const own = run.turns.flatMap((played, turn): Array<Scope> => {
    if (turns === undefined) return []
    const ownExpect = turns[turn]?.expect ?? {}
    const checksStatus = saysStatus(ownExpect) || turn < turns.length - 1 || !saysStatus(expect)
    const soFar = runOf(run.turns.slice(0, turn + 1), played)
    return [{ expect: ownExpect, run: runOf([played], played), soFar, turn, checksStatus }]
  })
  return [...own, { expect, run, soFar: run, checksStatus: turns === undefined || saysStatus(expect) }]
}

/** The scores that take no model and no user code. */
export const expectedScores = (subject: EvalCase, run: Run): Array<Score> => {
  const scores = scopesOf(subject, run).flatMap(({ expect, run, turn, checksStatus }) =>
    [...(checksStatus ? [statusScore(expect, run)] : []), ...expectationScores(expect, run)].map((score) => ({
      ...score,
      turn
    }))
  )
  const planned = turnsOf(subject).length
  if (run.turns.length === planned) return scores
  const message = `Only ${run.turns.length} of ${planned} turns ran`
  return [...scores, { name: "turns", status: "failed", message, evidence: [] }]
}

export interface Scorers<R> {
  readonly evaluators: ReadonlyArray<Evaluator<R>>
  readonly judge: Judge<R> | undefined
  readonly timeout: Duration.Duration
}

/** The scores of the case's rubrics, and of the caller's evaluators. */
export const evaluatedScores = <R>(
  subject: EvalCase,
  run: Run,
  { evaluators, judge: model, timeout }: Scorers<R>
): Effect.Effect<Array<Score>, never, R | Harness> => {
  const judged = scopesOf(subject, run).flatMap(({ expect, soFar, turn }) =>
    model === undefined
      ? []
      : [expect.judge ?? []]
          .flat()
          .map((rubric) =>
            Effect.map(scoresBy(judge(model, { rubric }), { case: subject, run: soFar }, timeout), (scores) =>
              scores.map((score): Score => ({ ...score, turn }))
            )
          )
  )
  const custom = evaluators.map((evaluator) => scoresBy(evaluator, { case: subject, run }, timeout))
  return Effect.map(Effect.all([...judged, ...custom]), (scores) => scores.flat())
}
