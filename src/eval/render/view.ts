import { count, dollars, plural } from "../../display/figures.js"
import { type CaseChange, tallyOf } from "../Comparison.js"
import type { Score } from "../EvalCase.js"
import type { Objection, Verdict } from "../Gate.js"
import type { Report } from "../reportSchema.js"
import type { Scorecard } from "../Scorecard.js"
import type { CaseResult, Summary, Trial } from "../summary.js"
import { duration, percent } from "./figures.js"

/** A provider's results with the verdict on them. */
export interface Column {
  readonly scorecard: Scorecard
  readonly verdict: Verdict
}

export const columnsOf = ({ scorecards, verdicts }: Report): Array<Column> =>
  scorecards.flatMap((scorecard, index) => {
    const verdict = verdicts[index]
    return verdict ? [{ scorecard, verdict }] : []
  })

export const labelOf = ({ provider, note }: Scorecard): string => (note ? `${provider} (${note})` : provider)

export const hasNoResult = ({ passed, failed }: Summary): boolean => passed + failed === 0

const standings = {
  passed: { mark: "PASS", phrase: "passed" },
  failed: { mark: "FAIL", phrase: "failed" },
  error: { mark: "ERROR", phrase: "could not be evaluated" },
  baseline: { mark: "BASE", phrase: "is the baseline" }
}

/** "error" where all that stands against a provider may be down to trials that did not finish. */
export const standingOf = ({ scorecard: { summary }, verdict }: Column): keyof typeof standings => {
  if (verdict.passed) return verdict.isBaseline ? "baseline" : "passed"
  const kinds = verdict.objections.map(({ kind }) => kind)
  const isUnfinished = (kind: Objection["kind"]): boolean =>
    ["errors", "skipped", "inconclusive"].includes(kind) || (kind === "pass_rate" && summary.failed === 0)
  return hasNoResult(summary) || kinds.every(isUnfinished) ? "error" : "failed"
}

export const standingMark = (column: Column): string => standings[standingOf(column)].mark

/** A clause for each standing that a candidate has, such as "a, b passed". */
export const clauses = (
  report: Report
): Array<{ readonly standing: keyof typeof standings; readonly text: string }> => {
  const columns = columnsOf(report)
  return (["passed", "failed", "error"] as const).flatMap((standing) => {
    const names = columns.filter((column) => standingOf(column) === standing).map(({ verdict }) => verdict.provider)
    return names.length === 0 ? [] : [{ standing, text: `${names.join(", ")} ${standings[standing].phrase}` }]
  })
}

export const headline = (report: Report): string =>
  `${report.agent}: ${clauses(report)
    .map(({ text }) => text)
    .join("; ")}`

const tallied = (texts: ReadonlyArray<string>): Array<readonly [text: string, times: number]> => {
  const times = new Map<string, number>()
  for (const text of texts) times.set(text, (times.get(text) ?? 0) + 1)
  return [...times]
}

const MOST_CAUSES = 3

/** Why trials ended in an error, the commonest cause first. A vendor may have written these. */
export const causesOf = ({ cases }: Scorecard): Array<string> =>
  tallied(cases.flatMap(({ trials }) => trials.flatMap(({ status, error }) => (status === "error" && error) || [])))
    .sort(([, a], [, b]) => b - a)
    .slice(0, MOST_CAUSES)
    .map(([cause, times]) => `${cause} [${plural(times, "trial")}]`)

/** With no result at all, the other objections only repeat the first. */
export const objectionsOf = ({ scorecard, verdict: { objections } }: Column): ReadonlyArray<Objection> =>
  hasNoResult(scorecard.summary) ? objections.slice(0, 1).map((first) => ({ ...first, cases: [] })) : objections

export const scope = ({ scorecards, createdAt, spentUsd }: Report): string => {
  const { cases = 0, passHatK = [] } = scorecards[0]?.summary ?? {}
  const size = [plural(cases, "case"), plural(scorecards.length, "provider"), plural(passHatK.length, "trial")]
  return [size.join(" × "), spentUsd !== undefined && `${dollars(spentUsd)} spent`, createdAt]
    .filter(Boolean)
    .join(", ")
}

/** What a provider was held to, and how far it is from that. */
export const measuredAgainst = ({ comparison, isBaseline }: Verdict, report: Report): string => {
  if (comparison === undefined)
    return isBaseline ? "The others are compared with this one" : "No baseline to compare with"
  const { baseline, cases, shared, pValue } = comparison
  const name = `${baseline.provider}${baseline.createdAt === report.createdAt ? "" : ` of ${baseline.createdAt}`}`
  if (shared === undefined) return `Against ${name}: no case in common`
  if (hasNoResult(shared.candidate)) return `Not compared with ${name}, since no trial finished`
  if (hasNoResult(shared.baseline)) return `Not compared with ${name}, since none of its trials finished`
  const [better, worse, unclear] = ["improved", "regressed", "inconclusive"].map(
    (wanted) => cases.filter(({ change }) => change === wanted).length
  )
  const rates = `${percent(shared.baseline.passRate)} → ${percent(shared.candidate.passRate)}`
  const test =
    better === 0 && worse === 0 ? "" : ` (sign test p ${pValue < 0.001 ? "< 0.001" : `= ${pValue.toFixed(3)}`})`
  return `Against ${name}: ${rates}, ${worse} worse, ${better} better${test}${unclear ? `, ${unclear} inconclusive` : ""}`
}

export const objectionText = ({ message, cases }: Objection): string =>
  cases.length === 0 ? message : `${message}: ${cases.join(", ")}`

/** A label, then a value for each provider. */
export const figureRows = ({ scorecards }: Report): Array<ReadonlyArray<string>> => {
  const row = (label: string, value: (summary: Scorecard["summary"]) => string): Array<string> => [
    label,
    ...scorecards.map(({ summary }) => value(summary))
  ]
  const rate: typeof row = (label, value) =>
    row(label, (summary) => (hasNoResult(summary) ? "unknown" : value(summary)))
  const k = Math.min(...scorecards.map(({ summary }) => summary.passHatK.length))
  const anyJudged = scorecards.some(({ summary }) => summary.modelJudged > 0)
  return [
    rate("Pass rate", ({ passRate, passed, trials }) => `${percent(passRate)} (${passed}/${trials})`),
    rate("95% interval", ({ interval }) => `${percent(interval.low)} to ${percent(interval.high)}`),
    ...(k > 1 ? [rate(`pass^${k}`, ({ passHatK }) => percent(passHatK[k - 1] ?? 0))] : []),
    row("Failed / errors / skipped", ({ failed, errors, skipped }) => `${failed} / ${errors} / ${skipped}`),
    row("Cost", ({ costUsd }) => dollars(costUsd)),
    row("Cost per trial", ({ costPerTrialUsd }) => dollars(costPerTrialUsd)),
    row(
      "Tokens in / out",
      ({ tokens }) => `${count(tokens.input)} / ${count(tokens.output)}${tokens.estimated ? " (estimated)" : ""}`
    ),
    row(
      "Latency p50 / p95",
      ({ latencyMillis }) => `${duration(latencyMillis?.p50)} / ${duration(latencyMillis?.p95)}`
    ),
    row("Stop reasons", ({ stopReasons }) =>
      Object.entries(stopReasons)
        .map(([why, times]) => `${why} ${times}`)
        .join(", ")
    ),
    ...(anyJudged ? [row("Model-judged scores", ({ modelJudged }) => count(modelJudged))] : [])
  ]
}

interface Cell {
  /** Absent where the provider did not run the case. */
  readonly result: CaseResult | undefined
  readonly change: CaseChange | undefined
}

export interface CaseRow {
  readonly id: string
  readonly cells: ReadonlyArray<Cell>
}

export const caseRows = (report: Report): Array<CaseRow> => {
  const columns = columnsOf(report).map(({ scorecard, verdict }) => ({
    results: new Map(scorecard.cases.map((each) => [each.id, each])),
    changes: new Map(verdict.comparison?.cases.map((each) => [each.id, each]))
  }))
  const ids = new Set(columns.flatMap(({ results, changes }) => [...results.keys(), ...changes.keys()]))
  return Array.from(ids, (id) => ({
    id,
    cells: columns.map(({ results, changes }) => ({ result: results.get(id), change: changes.get(id) }))
  }))
}

export const changeText = (change: CaseChange | undefined): string => {
  if (change === undefined) return ""
  const { baseline, edited } = change
  const moved = baseline && (change.change === "regressed" || change.change === "improved")
  const what = moved ? `${change.change} from ${baseline.passed}/${baseline.trials}` : change.change
  return [change.change !== "unchanged" && what, edited && "case edited"].filter(Boolean).join(", ")
}

const tallyText = (result: CaseResult | undefined): string => {
  const tally = result && tallyOf(result)
  return tally ? `${tally.passed}/${tally.trials}` : "-"
}

export const cellText = ({ result, change }: Cell): string => `${tallyText(result)} ${changeText(change)}`.trim()

export const scoreName = ({ name, turn, modelJudged }: Score): string =>
  `${name}${turn === undefined ? "" : `, turn ${turn + 1}`}${modelJudged ? " (model-judged)" : ""}`

/** Why a trial did not pass. */
export const reasonsOf = ({ error, scores }: Trial): Array<string> => [
  ...(error === undefined ? [] : [error]),
  ...scores
    .filter(({ status }) => status === "failed")
    .map((score) => `${scoreName(score)}: ${score.message ?? "failed"}`)
]

/** The distinct reasons why a case did not always pass, each with the number of trials that had it. */
export const problemsOf = ({ trials }: CaseResult): Array<string> =>
  tallied(trials.flatMap((trial) => [...new Set(reasonsOf(trial))])).map(([reason, times]) =>
    trials.length > 1 ? `${reason} [${times} of ${trials.length}]` : reason
  )

export const troubled = ({ cases }: Scorecard): Array<CaseResult> =>
  cases.filter(({ trials }) => trials.some(({ status }) => status !== "passed"))
