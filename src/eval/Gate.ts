import * as Schema from "effect/Schema"
import { Count } from "../contract/Identity.js"
import { dollars, plural } from "../display/figures.js"
import { type CaseChange, Comparison, compare } from "./Comparison.js"
import { Amount } from "./EvalCase.js"
import { duration, percent } from "./render/figures.js"
import type { Scorecard } from "./Scorecard.js"
import { Rate, type Summary, type Trial } from "./summary.js"

/** What a provider must meet. A misspelt key is refused, since ignoring it would open the gate. */
export const Gate = Schema.Struct({
  /** How many cases may do worse than on the baseline. 0 when absent. */
  maxRegressions: Schema.optional(Count),
  /** How far a case's pass rate may move and count as unchanged. 0 when absent. */
  tolerance: Schema.optional(Rate),
  /** 1 when there is no baseline, and otherwise 0. */
  minPassRate: Schema.optional(Rate),
  /** How many trials may be errors. 0 when absent. */
  maxErrors: Schema.optional(Count),
  /** Of the cost per trial, as a share of the baseline's: 0.2 allows a fifth more. */
  maxCostIncrease: Schema.optional(Amount),
  /** Likewise, of the 95th percentile. */
  maxLatencyIncrease: Schema.optional(Amount),
  /** Lets some of the baseline's cases go unrun. */
  allowMissingCases: Schema.optional(Schema.Boolean)
})
export type Gate = typeof Gate.Type

const Objection = Schema.Struct({
  kind: Schema.Literal("regressions", "inconclusive", "missing", "errors", "skipped", "pass_rate", "cost", "latency"),
  message: Schema.String,
  cases: Schema.Array(Schema.String)
})
export type Objection = typeof Objection.Type

/** What the gate says about one provider. */
export const Verdict = Schema.Struct({
  provider: Schema.String,
  /** The provider that the others are compared with. It is held only to finishing its trials. */
  isBaseline: Schema.Boolean,
  passed: Schema.Boolean,
  objections: Schema.Array(Objection),
  comparison: Schema.optional(Comparison)
})
export type Verdict = typeof Verdict.Type

const objection = (holds: boolean, kind: Objection["kind"], message: string, cases: Array<string> = []) =>
  holds ? [{ kind, message, cases }] : []

const casesWith = ({ cases }: Scorecard, test: (trial: Trial) => boolean): Array<string> =>
  cases.filter(({ trials }) => trials.some(test)).map(({ id }) => id)

const unfinished = (scorecard: Scorecard, { maxErrors = 0 }: Gate): Array<Objection> => {
  const { errors, skipped } = scorecard.summary
  const having = (status: Trial["status"]): Array<string> => casesWith(scorecard, (trial) => trial.status === status)
  return [
    ...objection(errors > maxErrors, "errors", `${plural(errors, "trial")} ended in an error`, having("error")),
    ...objection(skipped > 0, "skipped", `The cost cap left ${plural(skipped, "trial")} unfinished`, having("skipped"))
  ]
}

const belowFloor = (scorecard: Scorecard, floor: number): Array<Objection> => {
  const { passRate, passed, trials } = scorecard.summary
  const message = `${passed} of ${plural(trials, "trial")} passed, and ${percent(floor)} must`
  const failing = casesWith(scorecard, (trial) => trial.status !== "passed")
  return objection(passRate < floor - 1e-9, "pass_rate", message, failing)
}

const measures = {
  cost: { label: "cost per trial", show: dollars, of: (summary: Summary) => summary.costPerTrialUsd },
  latency: { label: "p95 latency", show: duration, of: (summary: Summary) => summary.latencyMillis?.p95 }
}

const increase = (kind: keyof typeof measures, { shared }: Comparison, allowed: number | undefined) => {
  if (allowed === undefined || shared === undefined) return []
  const { label, show, of } = measures[kind]
  const [before, after] = [of(shared.baseline), of(shared.candidate)]
  if (before === undefined || after === undefined)
    return objection(true, kind, `The ${label} is not known on both sides`)
  const message = `The ${label} rose from ${show(before)} to ${show(after)}, which is more than ${percent(allowed)}`
  return objection(after > before * (1 + allowed + 1e-9), kind, message)
}

const againstBaseline = (comparison: Comparison, gate: Gate): Array<Objection> => {
  const that = (change: CaseChange["change"]): Array<string> =>
    comparison.cases.filter((each) => each.change === change).map(({ id }) => id)
  const [regressed, unclear, missing] = [that("regressed"), that("inconclusive"), that("missing")]
  const { maxRegressions = 0, allowMissingCases = false } = gate
  const cases = (ids: ReadonlyArray<string>): string => plural(ids.length, "case")
  return [
    ...objection(regressed.length > maxRegressions, "regressions", `${cases(regressed)} regressed`, regressed),
    ...objection(
      unclear.length > 0 && regressed.length + unclear.length > maxRegressions,
      "inconclusive",
      `${cases(unclear)} may have regressed, since trials there did not finish`,
      unclear
    ),
    ...objection(
      missing.length > 0 && (!allowMissingCases || comparison.shared === undefined),
      "missing",
      `${cases(missing)} of the baseline did not run`,
      missing
    ),
    ...increase("cost", comparison, gate.maxCostIncrease),
    ...increase("latency", comparison, gate.maxLatencyIncrease)
  ]
}

/** `baseline` is "itself" for the provider that the others are compared with. */
export const verdictOn = (scorecard: Scorecard, baseline: Scorecard | "itself" | undefined, gate: Gate): Verdict => {
  const isBaseline = baseline === "itself"
  const comparison = typeof baseline === "object" ? compare(baseline, scorecard, gate) : undefined
  const objections = [
    ...unfinished(scorecard, gate),
    ...(comparison ? againstBaseline(comparison, gate) : []),
    ...(isBaseline ? [] : belowFloor(scorecard, gate.minPassRate ?? (comparison ? 0 : 1)))
  ]
  return { provider: scorecard.provider, isBaseline, passed: objections.length === 0, objections, comparison }
}
