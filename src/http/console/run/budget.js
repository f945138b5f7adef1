import { h } from "preact"
import { count, dollars, duration } from "../ui/format.js"
import { useNow } from "../ui/time.js"

/** @import { ComponentChildren as Children } from "preact" */
/** @import { RunSnapshot } from "../../../index.js" */

/** @type {(name: string, share: number) => Children} */
const meter = (name, share) => {
  const percent = Math.min(100, Math.ceil(share * 100))
  return h(
    "span",
    { class: `meter ${share < 0.8 ? "info" : "bad"}`, role: "meter", "aria-label": name, "aria-valuenow": percent },
    h("span", { style: { width: `${percent}%` } })
  )
}

/** @type {(name: string, ...content: Array<Children>) => Children} */
const figure = (name, ...content) => h("li", { class: "gauge" }, h("span", { class: "muted" }, name), content)

/** @type {(name: string, used: number, cap: number | undefined, format?: (amount: number) => string) => Children} */
const gauge = (name, used, cap, format = count) =>
  figure(
    name,
    h("span", null, h("strong", null, format(used)), cap !== undefined && ` of ${format(cap)}`),
    cap ? meter(name, used / cap) : undefined
  )

/** @param {RunSnapshot} run */
const cost = ({ usage, budget }) => {
  if (usage.costUsd !== undefined) {
    const name = usage.costPartial ? "Cost, but for calls with no price" : "Cost"
    return gauge(name, usage.costUsd + usage.unanswered.costUsd, budget.maxCostUsd, dollars)
  }
  return figure("Cost", h("span", null, usage.totalTokens > 0 ? "No price for this model" : "None recorded"))
}

/**
 * The journal counts time only up to its last entry. A run whose owner is gone is not charged for lying there.
 * @param {{ run: RunSnapshot }} props
 */
const RunningTime = ({ run: { usage, budget, status, queued, updatedAt, leaseExpiresAt } }) => {
  const now = useNow()
  const until = status === "running" && !queued ? Math.min(now, Date.parse(leaseExpiresAt ?? updatedAt)) : 0
  const silent = Math.max(0, until - Date.parse(updatedAt))
  return [
    gauge("Running time", usage.durationMillis + silent, budget.maxDuration, duration),
    silent > 5_000 && figure("No event for", h("strong", null, duration(now - Date.parse(updatedAt))))
  ]
}

/**
 * What the run has used of each cap. Calls that were never answered count, as they do for the harness.
 * @param {RunSnapshot} run
 */
export const budgetUse = (run) => {
  const { usage, budget } = run
  const lostTokens = usage.unanswered.inputTokens
  const { maxInputTokens, maxOutputTokens } = budget
  return h(
    "ul",
    { class: "budget" },
    gauge("Steps", usage.steps, budget.maxSteps),
    gauge("Tool calls", usage.toolCalls, budget.maxToolCalls),
    gauge(usage.estimated ? "Tokens (estimated)" : "Tokens", usage.totalTokens + lostTokens, budget.maxTotalTokens),
    maxInputTokens !== undefined && gauge("Input tokens", usage.inputTokens + lostTokens, maxInputTokens),
    maxOutputTokens !== undefined && gauge("Output tokens", usage.outputTokens, maxOutputTokens),
    cost(run),
    h(RunningTime, { run })
  )
}
