import * as Schema from "effect/Schema"
import { Count } from "../contract/Identity.js"
import { signTest } from "./statistics.js"
import { type CaseResult, countOf, Rate, type Scorecard, Summary, summarize } from "./summary.js"

const Tally = Schema.Struct({ passed: Count, trials: Count })
type Tally = typeof Tally.Type

const CaseChange = Schema.Struct({
  id: Schema.String,
  /** "inconclusive": whether it regressed depends on trials, of either side, that did not finish. */
  change: Schema.Literal("regressed", "improved", "unchanged", "inconclusive", "added", "missing"),
  baseline: Schema.optional(Tally),
  candidate: Schema.optional(Tally),
  /** The two ran different definitions of the case. */
  edited: Schema.Boolean
})
export type CaseChange = typeof CaseChange.Type

/** A candidate against a baseline, case by case. */
export const Comparison = Schema.Struct({
  baseline: Schema.Struct({ provider: Schema.String, createdAt: Schema.String }),
  cases: Schema.Array(CaseChange),
  /** Both sides over the cases that both ran. Absent when there is none. */
  shared: Schema.optional(Schema.Struct({ baseline: Summary, candidate: Summary })),
  /** A two-sided sign test over the cases that changed. */
  pValue: Rate
})
export type Comparison = typeof Comparison.Type

export const tallyOf = ({ trials }: CaseResult): Tally => ({ passed: countOf(trials, "passed"), trials: trials.length })

/** A trial that did not finish says nothing about the agent: it might have passed or failed. */
const possibleRates = ({ trials }: CaseResult): { readonly worst: number; readonly best: number } => ({
  worst: countOf(trials, "passed") / trials.length,
  best: 1 - countOf(trials, "failed") / trials.length
})

const changeOf = (before: CaseResult, after: CaseResult, tolerance: number): CaseChange["change"] => {
  const margin = tolerance + 1e-9
  const [was, now] = [possibleRates(before), possibleRates(after)]
  if (was.worst - now.best > margin) return "regressed"
  if (was.best - now.worst > margin) return "inconclusive"
  return now.worst - was.best > margin ? "improved" : "unchanged"
}

/** A case has changed when its pass rate moved by more than `tolerance`, which is 0 by default. */
export const compare = (
  baseline: Scorecard,
  candidate: Scorecard,
  options: { readonly tolerance?: number | undefined } = {}
): Comparison => {
  const earlier = new Map(baseline.cases.map((each) => [each.id, each]))
  const later = new Set(candidate.cases.map((each) => each.id))
  const ran = candidate.cases.map((after): CaseChange => {
    const before = earlier.get(after.id)
    return {
      id: after.id,
      change: before ? changeOf(before, after, options.tolerance ?? 0) : "added",
      baseline: before && tallyOf(before),
      candidate: tallyOf(after),
      edited: before !== undefined && before.digest !== after.digest
    }
  })
  const missing = baseline.cases
    .filter(({ id }) => !later.has(id))
    .map((before): CaseChange => ({ id: before.id, change: "missing", baseline: tallyOf(before), edited: false }))
  const shared = candidate.cases.filter(({ id }) => earlier.has(id))
  const count = (change: CaseChange["change"]): number => ran.filter((each) => each.change === change).length
  return {
    baseline: { provider: baseline.provider, createdAt: baseline.createdAt },
    cases: [...ran, ...missing],
    shared:
      shared.length === 0
        ? undefined
        : { baseline: summarize(baseline.cases.filter(({ id }) => later.has(id))), candidate: summarize(shared) },
    pValue: signTest(count("improved"), count("regressed"))
  }
}
