import { sum } from "../Run.js"
import type { Report } from "../reportSchema.js"
import type { CaseResult } from "../summary.js"
import { type Markup, markup, oneLine } from "./text.js"
import * as View from "./view.js"

interface Test {
  readonly name: string
  readonly seconds: number
  readonly status: "passed" | "failed" | "error" | "skipped"
  readonly problems: ReadonlyArray<string>
}

const elements = { failed: "failure", error: "error", skipped: "skipped" }

const caseTest = (result: CaseResult): Test => ({
  name: result.id,
  seconds: sum(result.trials.map(({ usage }) => usage.latencyMillis)) / 1000,
  status:
    (["error", "failed", "skipped"] as const).find((status) =>
      result.trials.some((trial) => trial.status === status)
    ) ?? "passed",
  problems: View.problemsOf(result)
})

const testsOf = (column: View.Column): Array<Test> => [
  ...column.scorecard.cases.map(caseTest),
  {
    name: "(gate)",
    seconds: 0,
    status: column.verdict.passed ? "passed" : View.standingOf(column) === "error" ? "error" : "failed",
    problems: [...View.causesOf(column.scorecard), ...View.objectionsOf(column).map(View.objectionText)]
  }
]

const totals = (tests: ReadonlyArray<Test>): Markup => {
  const [failures, errors, skipped] = Object.keys(elements).map(
    (wanted) => tests.filter(({ status }) => status === wanted).length
  )
  const time = sum(tests.map(({ seconds }) => seconds)).toFixed(3)
  return markup`tests="${tests.length}" failures="${failures}" errors="${errors}" skipped="${skipped}" time="${time}"`
}

const testcase = (classname: string, { name, seconds, status, problems }: Test): Markup => {
  const opening = markup`    <testcase classname="${classname}" name="${name}" time="${seconds.toFixed(3)}"`
  if (status === "passed") return markup`${opening}/>\n`
  const tag = elements[status]
  return markup`${opening}>
      <${tag} message="${oneLine(problems[0] ?? status)}">${problems.join("\n")}</${tag}>
    </testcase>\n`
}

/** A suite for each provider, a test for each case, and one more for the gate. */
export const junit = (report: Report): string => {
  const suites = View.columnsOf(report).map((column) => ({ scorecard: column.scorecard, tests: testsOf(column) }))
  const suite = ({ scorecard, tests }: (typeof suites)[number]): Markup =>
    markup`  <testsuite name="${View.labelOf(scorecard)}" timestamp="${scorecard.createdAt.slice(0, 19)}" ${totals(tests)}>
${tests.map((test) => testcase(`${report.agent}.${scorecard.provider}`, test))}  </testsuite>\n`
  return markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="${report.agent}" ${totals(suites.flatMap(({ tests }) => tests))}>
${suites.map(suite)}</testsuites>\n`.source
}
