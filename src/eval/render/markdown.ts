import type { Report } from "../reportSchema.js"
import { oneLine } from "./text.js"
import * as View from "./view.js"

const escaped = (text: string): string => oneLine(text).replace(/[\\`*_[\]<>|&~$#!@]/g, "\\$&")

/** For what models and tools wrote. Forges make links and mentions even of escaped text, but never in a code span. */
const code = (text: string): string => {
  const longest = (text.match(/`+/g) ?? []).reduce((length, run) => Math.max(length, run.length), 0)
  const fence = "`".repeat(longest + 1)
  return `${fence} ${oneLine(text)} ${fence}`
}

const table = ([head = [], ...rows]: ReadonlyArray<ReadonlyArray<string>>): string =>
  [head.map(escaped), head.map(() => "---"), ...rows.map((row) => row.map(escaped))]
    .map((cells) => `| ${cells.join(" | ")} |`)
    .join("\n")

export const markdown = (report: Report): string => {
  const names = report.scorecards.map(({ provider }) => provider)
  const columns = View.columnsOf(report)
  const verdicts = columns.flatMap((column) => [
    `- **${View.standingMark(column)}** ${escaped(View.labelOf(column.scorecard))}`,
    ...View.causesOf(column.scorecard).map((cause) => `  - ${code(cause)}`),
    `  - ${escaped(View.measuredAgainst(column.verdict, report))}`,
    ...View.objectionsOf(column).map((objection) => `  - ${escaped(View.objectionText(objection))}`)
  ])
  const problems = columns.flatMap(({ scorecard }) =>
    View.troubled(scorecard).flatMap((result) => [
      `- Case ${escaped(`${result.id} on ${scorecard.provider}`)}`,
      ...View.problemsOf(result).map((problem) => `  - ${code(problem)}`)
    ])
  )
  const sections = [
    `# ${escaped(View.headline(report))}`,
    escaped(View.scope(report)),
    verdicts.join("\n"),
    "## Scorecards",
    table([["", ...names], ...View.figureRows(report)]),
    "## Cases",
    table([["Case", ...names], ...View.caseRows(report).map(({ id, cells }) => [id, ...cells.map(View.cellText)])]),
    ...(problems.length === 0 ? [] : ["## What did not pass", problems.join("\n")])
  ]
  return `${sections.join("\n\n")}\n`
}
