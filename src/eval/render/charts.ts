import { dollars } from "../../display/figures.js"
import type { Scorecard } from "../Scorecard.js"
import { duration, percent } from "./figures.js"
import { type Markup, markup } from "./text.js"
import { hasNoResult } from "./view.js"

const SERIES_COLOURS = 6

/** The class that gives a provider its colour. */
export const series = (index: number): string => `s${index % SERIES_COLOURS}`

const share = (amount: number, whole: number): string => `${(whole > 0 ? (100 * amount) / whole : 0).toFixed(1)}%`

const figure = (title: string, caption: string, body: Markup | ReadonlyArray<Markup>): Markup =>
  markup`<figure><figcaption><b>${title}</b> ${caption}</figcaption>${body}</figure>`

interface Bar {
  readonly label: string
  readonly value: number
  readonly range?: readonly [number, number]
}

const bars = (scorecards: ReadonlyArray<Scorecard>, barOf: (summary: Scorecard["summary"]) => Bar, top?: number) => {
  const rows = scorecards.map(({ provider, summary }) => ({ provider, ...barOf(summary) }))
  const whole = top ?? Math.max(...rows.map(({ value, range }) => range?.[1] ?? value))
  return rows.map(({ provider, label, value, range }, index) => {
    const [from, to] = range?.map((end) => share(end, whole)) ?? []
    const whisker = markup`<line x1="${from}" x2="${to}" y1="8" y2="8"/>${[from, to].map(
      (x) => markup`<line x1="${x}" x2="${x}" y1="3" y2="13"/>`
    )}`
    return markup`<div class="bar"><span>${provider}</span><b>${label}</b>
<svg height="16" aria-hidden="true" class="${series(index)}"><rect class="track" width="100%" height="16" rx="3"/><rect width="${share(value, whole)}" height="16" rx="3"/>${range && whisker}</svg></div>`
  })
}

const plot = { left: 36, right: 222, top: 8, bottom: 96 }
const MAX_TICKS = 8

const reliability = (scorecards: ReadonlyArray<Scorecard>, trials: number): Markup => {
  const x = (index: number): string => (plot.left + ((plot.right - plot.left) * index) / (trials - 1)).toFixed(1)
  const y = (rate: number): string => (plot.bottom - (plot.bottom - plot.top) * rate).toFixed(1)
  const grid = [0, 0.5, 1].map(
    (rate) =>
      markup`<line class="grid" x1="${plot.left}" x2="${plot.right}" y1="${y(rate)}" y2="${y(rate)}"/><text x="${plot.left - 7}" y="${y(rate)}" dy="3" text-anchor="end">${percent(rate)}</text>`
  )
  const ticks = Array.from({ length: trials }, (_, index) => index)
    .filter((index) => index % Math.ceil(trials / MAX_TICKS) === 0)
    .map((index) => markup`<text x="${x(index)}" y="${plot.bottom + 15}" text-anchor="middle">${index + 1}</text>`)
  const lines = scorecards.map(({ provider, summary }, index) => {
    const passHatK = hasNoResult(summary) ? [] : summary.passHatK
    const dots = passHatK.map(
      (rate, k) =>
        markup`<circle cx="${x(k)}" cy="${y(rate)}" r="3"><title>${provider}: pass^${k + 1} is ${percent(rate)}</title></circle>`
    )
    return markup`<g class="${series(index)}"><polyline points="${passHatK.map((rate, k) => `${x(k)},${y(rate)}`).join(" ")}"/>${dots}</g>`
  })
  return markup`<svg viewBox="0 0 230 115" class="lines" role="img" aria-label="pass^k for each provider">${grid}${ticks}${lines}</svg>`
}

export const charts = (scorecards: ReadonlyArray<Scorecard>): Markup => {
  const trials = Math.max(...scorecards.map(({ summary }) => summary.passHatK.length))
  const passRates = bars(
    scorecards,
    (summary) => {
      const { passRate, interval } = summary
      if (hasNoResult(summary)) return { label: "unknown", value: 0 }
      return { label: percent(passRate), value: passRate, range: [interval.low, interval.high] }
    },
    1
  )
  const costs = bars(scorecards, ({ costPerTrialUsd: cost }) => ({ label: dollars(cost), value: cost ?? 0 }))
  const latencies = bars(scorecards, ({ latencyMillis: latency }) => ({
    label: duration(latency?.p50),
    value: latency?.p50 ?? 0,
    range: latency && [latency.p50, latency.p95]
  }))
  return markup`<div class="charts">${[
    figure("Pass rate", "with its 95% interval", passRates),
    trials > 1 && figure("pass^k", "all of k trials pass", reliability(scorecards, trials)),
    figure("Cost", "per trial", costs),
    figure("Latency", "median, and on to p95", latencies)
  ]}</div>`
}
