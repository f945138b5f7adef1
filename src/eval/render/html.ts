import { count, dollars, plural } from "../../display/figures.js"
import type { Score } from "../EvalCase.js"
import type { Report } from "../reportSchema.js"
import type { Trial } from "../summary.js"
import { charts, series } from "./charts.js"
import { duration } from "./figures.js"
import { style } from "./style.js"
import { type Markup, markup } from "./text.js"
import * as View from "./view.js"

// Anchors are made of positions, so that no name has to be safe in a URL.
const runAnchor = (row: number, column: number, trial: number): string => `run-${row}-${column}-${trial}`

const marks: Readonly<Record<Trial["status"], string>> = { passed: "✓", failed: "✕", error: "!", skipped: "–" }

const hasDetails = ({ status }: Trial): boolean => status === "failed" || status === "error"

/** Regressions come first, then whatever else did not pass. */
const concern = ({ cells }: View.CaseRow): number =>
  Number(cells.some(({ change }) => change?.change === "regressed")) +
  Number(cells.some(({ result }) => result?.trials.some(({ status }) => status !== "passed") ?? true))

const named = (provider: string, index: number): Markup => markup`<i class="key ${series(index)}"></i>${provider}`

const verdicts = (report: Report, rows: ReadonlyArray<View.CaseRow>): Markup => {
  const positions = new Map(rows.map(({ id }, row) => [id, row]))
  const link = (id: string, index: number): Markup =>
    markup`${index === 0 ? ": " : ", "}<a href="#case-${positions.get(id)}">${id}</a>`
  const cards = View.columnsOf(report).map((column, index) => {
    const { scorecard, verdict } = column
    const { provider, note } = scorecard
    const tone = View.standingOf(column)
    const causes = View.causesOf(scorecard).map((cause) => markup`<p class="cause">${cause}</p>`)
    const objections = View.objectionsOf(column).map(
      ({ message, cases }) => markup`<li>${message}${cases.map(link)}</li>`
    )
    return markup`<section class="verdict ${tone}"><span class="badge">${tone}</span> <b>${named(provider, index)}</b> <small>${note}</small>
${causes}<p class="soft">${View.measuredAgainst(verdict, report)}</p>${objections.length > 0 && markup`<ul>${objections}</ul>`}</section>`
  })
  return markup`<div class="verdicts">${cards}</div>`
}

/** A cell names its provider too, for a screen that is too narrow for columns. */
const cell = ({ scorecards }: Report, column: number, content: Markup | string, tone?: string): Markup =>
  markup`<td class="${tone}"><small class="whose">${named(scorecards[column]?.provider ?? "", column)}</small>${content}</td>`

const table = ({ scorecards }: Report, corner: string, rows: ReadonlyArray<Markup>): Markup => {
  const heads = scorecards.map(({ provider }, index) => markup`<th scope="col">${named(provider, index)}</th>`)
  return markup`<div class="sheet"><table><thead><tr><th scope="col">${corner}</th>${heads}</tr></thead>
<tbody>${rows}</tbody></table></div>`
}

const caseRow = (report: Report, { id, cells }: View.CaseRow, row: number): Markup => {
  const description = cells.find(({ result }) => result)?.result?.description
  const columns = cells.map(({ result, change }, column) => {
    const trials = result?.trials.map((trial, index) => {
      const { status } = trial
      const label = `Trial ${index + 1}: ${status}`
      const attributes = markup`class="trial ${status}" title="${label}" aria-label="${label}"`
      return hasDetails(trial)
        ? markup`<a ${attributes} href="#${runAnchor(row, column, index)}">${marks[status]}</a>`
        : markup`<span ${attributes} role="img">${marks[status]}</span>`
    })
    return cell(
      report,
      column,
      markup`${trials} <span class="change">${View.changeText(change)}</span>`,
      change?.change
    )
  })
  return markup`<tr id="case-${row}"><th scope="row">${id}<small>${description}</small></th>${columns}</tr>\n`
}

const scoreItem = (score: Score): Markup =>
  markup`<li class="${score.status}"><span class="trial">${marks[score.status]}</span> <b>${View.scoreName(score)}</b> <span class="said">${score.message}</span></li>`

const runDetails = (title: Markup, anchor: string, trial: Trial): Markup => {
  const { status, error, scores, usage, timeline = [] } = trial
  const unmet = scores.filter((score) => score.status !== "passed")
  const met = scores.filter((score) => score.status === "passed").map(View.scoreName)
  const cited = new Set(unmet.flatMap(({ evidence }) => evidence.map(({ turn, sequence }) => `${turn}:${sequence}`)))
  const moments = timeline.map(
    ({ turn, sequence, actor, text }) =>
      markup`<li class="${actor}${cited.has(`${turn}:${sequence}`) && " cited"}"><small>${actor}</small><span class="said">${text}</span></li>`
  )
  const spent = [
    plural(usage.steps, "step"),
    `${count(usage.totalTokens)} tokens`,
    `cost ${dollars(usage.costUsd)}`,
    duration(usage.latencyMillis)
  ]
  return markup`<details><summary><span class="badge ${status}">${status}</span> ${title}<small>${View.reasonsOf(trial)[0]}</small></summary>
<div class="run" id="${anchor}">${error && markup`<p class="said">${error}</p>`}<ul>${unmet.map(scoreItem)}</ul><ol>${moments}</ol>
<p class="soft">${spent.join(", ")}.${met.length > 0 && ` Passed: ${met.join("; ")}.`}</p></div></details>\n`
}

const failedRuns = ({ scorecards }: Report, rows: ReadonlyArray<View.CaseRow>): Array<Markup> =>
  rows.flatMap(({ id, cells }, row) =>
    cells.flatMap(({ result }, column) =>
      (result?.trials ?? []).flatMap((trial, index) => {
        const title = markup`<b>${id}</b> on ${scorecards[column]?.provider}, trial ${index + 1}`
        return hasDetails(trial) ? [runDetails(title, runAnchor(row, column, index), trial)] : []
      })
    )
  )

/** One page with no script, and nothing to fetch. */
export const html = (report: Report): string => {
  const rows = View.caseRows(report).sort((a, b) => concern(b) - concern(a))
  const runs = failedRuns(report, rows)
  const figures = View.figureRows(report).map(
    ([label, ...values]) =>
      markup`<tr><th scope="row">${label}</th>${values.map((value, column) => cell(report, column, value))}</tr>\n`
  )
  const clauses = View.clauses(report).map(
    ({ standing, text }, index) => markup`${index > 0 && "; "}<span class="${standing}">${text}</span>`
  )
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<title>${View.headline(report)}</title>
<style>${style(report.scorecards.length)}</style>
</head>
<body><main>
<h1>${report.agent}: ${clauses}</h1>
<p class="soft">${View.scope(report)}</p>
${verdicts(report, rows)}
${charts(report.scorecards)}
<h2>Cases <small>✓ passed, ✕ failed, ! error, – skipped.${runs.length > 0 && " A filled mark opens its run."}</small></h2>
${table(
  report,
  "Case",
  rows.map((each, row) => caseRow(report, each, row))
)}
<h2>Scorecards</h2>
${table(report, "Measure", figures)}
${runs.length > 0 && markup`<h2>Runs that did not pass <small>The events that a failed check points at are tinted.</small></h2>\n${runs}`}
</main></body>
</html>
`.source
}
