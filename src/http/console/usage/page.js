import { h } from "preact"
import { hrefWith, queryText } from "../route.js"
import { get } from "../server/api.js"
import { useLoaded } from "../server/useLoaded.js"
import { count, dollars, plural } from "../ui/format.js"
import { alert, facts, quoted } from "../ui/parts.js"
import { QueryForm, queryChoice, queryField } from "../ui/queryForm.js"
import { columns } from "./chart.js"
import { dayAfter, dayName, daysIn, month, periodOf } from "./period.js"

/** @import { UsageReport } from "../../../contract/Queries.js" */
/** @import { Route } from "../route.js" */
/** @import { Period } from "./period.js" */

/** @typedef {UsageReport["total"]} Totals */
/** @typedef {{ days: Array<string>, daily: UsageReport, grouped: UsageReport }} Usage */

const groupings = { day: "Day", actor: "Requester", agent: "Agent", model: "Model" }

/** @type {(period: Period, signal: AbortSignal) => Promise<Usage>} */
const load = async (period, signal) => {
  const days = daysIn(period)
  const read = (/** @type {string} */ by) =>
    get(`usage?${queryText({ from: period.from, to: dayAfter(period.to), by })}`, signal)
  const daily = await read("day")
  return { days, daily, grouped: period.by === "day" ? daily : await read(period.by) }
}

/**
 * A call with no price is never shown as free.
 * @param {Totals} totals
 */
const cost = ({ costUsd, unpricedCalls }) => {
  if (unpricedCalls === 0) return dollars(costUsd)
  return costUsd === 0 ? "No price" : `over ${dollars(costUsd)}`
}

/** @param {Usage} usage */
const chart = ({ days, daily: { groups, total } }) => {
  const byDay = new Map(groups.map((group) => [group.key, group]))
  const measure = total.costUsd > 0 ? "costUsd" : "totalTokens"
  const bars = days.map((day) => ({ label: dayName(day), value: byDay.get(day)?.[measure] ?? 0 }))
  return columns(
    measure === "costUsd"
      ? { title: "Cost by day", bars, format: dollars }
      : { title: "Tokens by day", bars, format: count }
  )
}

/** @param {UsageReport} report */
const table = ({ by, groups }) => {
  const ordered = by === "day" ? groups.toReversed() : groups.toSorted((a, b) => b.costUsd - a.costUsd)
  const row = (/** @type {UsageReport["groups"][number]} */ group) =>
    h(
      "tr",
      null,
      h("th", { scope: "row" }, by === "day" ? dayName(group.key) : quoted(group.key || "(not named)")),
      [count(group.calls), count(group.totalTokens), cost(group)].map((figure) => h("td", null, figure))
    )
  const heads = [groupings[by], "Calls", "Tokens", "Cost"].map((name) => h("th", { scope: "col" }, name))
  return h(
    "div",
    { class: "card" },
    h("table", null, h("thead", null, h("tr", null, heads)), h("tbody", null, ordered.map(row)))
  )
}

/** @param {Usage} usage */
const figures = (usage) => {
  const { total } = usage.daily
  if (total.calls === 0) return h("p", { class: "empty" }, "No model was called in this period.")
  const unpriced = `The cost leaves out ${plural(total.unpricedCalls, "call")} with no price (${plural(total.unpricedTokens, "token")}).`
  return [
    h(
      "section",
      { class: "card totals", "aria-label": "Totals" },
      facts([
        ["Cost", cost(total)],
        ["Model calls", count(total.calls)],
        ["Tokens in", count(total.inputTokens)],
        ["Tokens out", count(total.outputTokens)]
      ]),
      total.unpricedCalls > 0 && h("p", { class: "notice warn" }, unpriced)
    ),
    chart(usage),
    table(usage.grouped)
  ]
}

/** @param {{ query: Route["query"] }} props */
export const UsagePage = ({ query }) => {
  const period = periodOf(query)
  const { data, problem } = useLoaded(queryText(period), (signal) => load(period, signal))
  return h(
    "main",
    { class: "usage" },
    h(
      "header",
      null,
      h("h1", null, "Usage"),
      h("p", { class: "muted" }, "What model calls cost this tenant. Days are in UTC.")
    ),
    h(
      QueryForm,
      { name: "Period", values: period },
      queryField("From", "from", "date"),
      queryField("Until", "to", "date"),
      queryChoice("List by", "by", Object.entries(groupings)),
      h(
        "p",
        null,
        h("a", { href: hrefWith(month(0)) }, "This month"),
        h("a", { href: hrefWith(month(1)) }, "Last month")
      )
    ),
    data ? figures(data) : alert(problem) || h("p", { class: "empty" }, "Loading…")
  )
}
