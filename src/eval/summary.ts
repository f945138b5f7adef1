import * as Schema from "effect/Schema"
import { Count } from "../contract/Identity.js"
import { Amount, Score } from "./EvalCase.js"
import { sum, sumKnown } from "./Run.js"
import { passHatK, percentile, wilson } from "./statistics.js"
import { Moment } from "./timeline.js"

export const Rate = Schema.Finite.pipe(Schema.between(0, 1))

/** One attempt at one case. Only "passed" counts towards a pass rate, and every trial counts against it. */
export const Trial = Schema.Struct({
  /** "error": a provider, evaluator or the set-up broke. "skipped": the cost cap came first. */
  status: Schema.Literal("passed", "failed", "error", "skipped"),
  /** Why it is an error or was skipped. */
  error: Schema.optional(Schema.String),
  /** Absent if no run started. */
  stopReason: Schema.optional(Schema.String),
  usage: Schema.Struct({
    inputTokens: Count,
    outputTokens: Count,
    totalTokens: Count,
    steps: Count,
    toolCalls: Count,
    costUsd: Schema.optional(Amount),
    latencyMillis: Amount,
    estimated: Schema.Boolean
  }),
  scores: Schema.Array(Score),
  /** Kept for a trial that failed or is an error. */
  timeline: Schema.optional(Schema.Array(Moment))
})
export type Trial = typeof Trial.Type

export const CaseResult = Schema.Struct({
  id: Schema.String,
  description: Schema.optional(Schema.String),
  /** Of the case's definition, to show that it was edited after a baseline was saved. */
  digest: Schema.String,
  trials: Schema.Array(Trial).pipe(Schema.minItems(1))
})
export type CaseResult = typeof CaseResult.Type

export const Summary = Schema.Struct({
  cases: Count,
  trials: Count,
  passed: Count,
  failed: Count,
  errors: Count,
  skipped: Count,
  passRate: Rate,
  /** 95%, by Wilson. The sample is the cases, since trials of one case are not independent. */
  interval: Schema.Struct({ low: Rate, high: Rate }),
  /** pass^1, pass^2 and so on, up to the number of trials. */
  passHatK: Schema.Array(Rate),
  /** Absent when a model call had no known price. Judges are left out. */
  costUsd: Schema.optional(Amount),
  /** Over the trials that passed or failed, as is the latency. */
  costPerTrialUsd: Schema.optional(Amount),
  latencyMillis: Schema.optional(Schema.Struct({ p50: Amount, p90: Amount, p95: Amount, p99: Amount, max: Amount })),
  tokens: Schema.Struct({ input: Count, output: Count, total: Count, estimated: Schema.Boolean }),
  stopReasons: Schema.Record({ key: Schema.String, value: Count }),
  /** How many scores are a model's opinion. */
  modelJudged: Count
})
export type Summary = typeof Summary.Type

export const countOf = (trials: ReadonlyArray<Trial>, status: Trial["status"]): number =>
  trials.filter((trial) => trial.status === status).length

const isFinished = ({ status }: Trial): boolean => status === "passed" || status === "failed"

export const summarize = (cases: ReadonlyArray<CaseResult>): Summary => {
  const trials = cases.flatMap((each) => each.trials)
  const passes = cases.map((each) => each.trials.map((trial) => trial.status === "passed"))
  const passRate = passHatK(passes, 1)
  const fewestTrials = passes.reduce((fewest, { length }) => Math.min(fewest, length), Number.POSITIVE_INFINITY)
  const usages = trials.map((trial) => trial.usage)
  const finished = trials.filter(isFinished).map((trial) => trial.usage)
  const finishedCost = finished.length === 0 ? undefined : sumKnown(finished.map((usage) => usage.costUsd))
  const latencies = finished.map((usage) => usage.latencyMillis).sort((a, b) => a - b)
  const at = (percent: number): number => percentile(latencies, percent)
  const stopReasons = new Map<string, number>()
  for (const { stopReason = "not_run" } of trials) stopReasons.set(stopReason, (stopReasons.get(stopReason) ?? 0) + 1)
  return {
    cases: cases.length,
    trials: trials.length,
    passed: countOf(trials, "passed"),
    failed: countOf(trials, "failed"),
    errors: countOf(trials, "error"),
    skipped: countOf(trials, "skipped"),
    passRate,
    interval: wilson(passRate, cases.length),
    passHatK: Array.from({ length: fewestTrials }, (_, index) => passHatK(passes, index + 1)),
    costUsd: sumKnown(usages.map((usage) => usage.costUsd)),
    costPerTrialUsd: finishedCost === undefined ? undefined : finishedCost / finished.length,
    latencyMillis:
      finished.length === 0 ? undefined : { p50: at(50), p90: at(90), p95: at(95), p99: at(99), max: at(100) },
    tokens: {
      input: sum(usages.map((usage) => usage.inputTokens)),
      output: sum(usages.map((usage) => usage.outputTokens)),
      total: sum(usages.map((usage) => usage.totalTokens)),
      estimated: usages.some((usage) => usage.estimated)
    },
    stopReasons: Object.fromEntries([...stopReasons].sort(([, a], [, b]) => b - a)),
    modelJudged: trials.flatMap((trial) => trial.scores).filter((score) => score.modelJudged).length
  }
}

export const SCORECARD_VERSION = 1

/** How one agent did on one provider. It is plain JSON, and can be kept as a baseline. */
export const Scorecard = Schema.Struct({
  version: Schema.Literal(SCORECARD_VERSION),
  agent: Schema.String,
  provider: Schema.String,
  /** Shown wherever the provider is, such as "scripted". */
  note: Schema.optional(Schema.String),
  createdAt: Schema.String,
  summary: Summary,
  cases: Schema.Array(CaseResult).pipe(
    Schema.minItems(1),
    Schema.filter((cases) => new Set(cases.map(({ id }) => id)).size === cases.length || "Two cases have one id", {
      jsonSchema: {}
    })
  )
})
export type Scorecard = typeof Scorecard.Type
