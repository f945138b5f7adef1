import { aligned } from "../../display/table.js"
import type { Report } from "../reportSchema.js"
import { oneLine } from "./text.js"
import * as View from "./view.js"

const codes = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33 }
const colors = { passed: "green", baseline: "green", failed: "red", error: "yellow" } as const

const table = (rows: ReadonlyArray<ReadonlyArray<string>>): Array<string> =>
  aligned(
    rows.map((row) => row.map(oneLine)),
    "   "
  )

/** The verdict comes last, where it stays on the screen. */
export const terminal = (report: Report, color: boolean): string => {
  const paint = (style: keyof typeof codes, text: string): string =>
    color ? `\x1b[${codes[style]}m${text}\x1b[0m` : text
  const headed = (first: string, rows: ReadonlyArray<ReadonlyArray<string>>): Array<string> =>
    table([[first, ...report.scorecards.map(({ provider }) => provider)], ...rows]).map((line, index) =>
      index === 0 ? paint("bold", line) : line
    )
  const columns = View.columnsOf(report)
  const problems = columns.flatMap(({ scorecard }) =>
    View.troubled(scorecard).map((result) => [
      paint("bold", oneLine(`${scorecard.provider} › ${result.id}`)),
      ...View.problemsOf(result).map((problem) => `  - ${oneLine(problem)}`)
    ])
  )
  const verdicts = columns.flatMap((column) => [
    `${paint(colors[View.standingOf(column)], View.standingMark(column))}  ${oneLine(View.labelOf(column.scorecard))}`,
    ...View.causesOf(column.scorecard).map((cause) => `      ${oneLine(cause)}`),
    `      ${paint("dim", oneLine(View.measuredAgainst(column.verdict, report)))}`,
    ...View.objectionsOf(column).map((objection) => `      ${oneLine(View.objectionText(objection))}`)
  ])
  const clauses = View.clauses(report).map(({ standing, text }) => paint(colors[standing], oneLine(text)))
  const sections = [
    [paint("dim", oneLine(`Evaluation of ${report.agent}: ${View.scope(report)}`))],
    headed(
      "Case",
      View.caseRows(report).map(({ id, cells }) => [id, ...cells.map(View.cellText)])
    ),
    ...problems,
    headed("", View.figureRows(report)),
    verdicts,
    [`${oneLine(report.agent)}: ${clauses.join("; ")}`]
  ]
  return `${sections.map((lines) => lines.join("\n")).join("\n\n")}\n`
}
