import { h } from "./dom.js"
import { count, dollars, duration } from "./format.js"

/** @import { RunSnapshot } from "../../index.js" */

/**
 * @param {string} name
 * @param {number} share
 */
const meter = (name, share) => {
  const percent = String(Math.min(100, Math.ceil(share * 100)))
  const bar = h("span")
  bar.style.width = `${percent}%`
  const tone = share < 0.8 ? "info" : "bad"
  return h("span", { class: `meter ${tone}`, role: "meter", "aria-label": name, "aria-valuenow": percent }, bar)
}

/**
 * @param {string} name
 * @param {number | undefined} used
 * @param {number | undefined} cap
 * @param {(amount: number) => string} format
 */
const gauge = (name, used, cap, format = count) => {
  if (used === undefined) return undefined
  return h(
    "li",
    { class: "gauge" },
    h("span", { class: "muted" }, name),
    h("span", {}, h("strong", {}, format(used)), cap !== undefined && ` of ${format(cap)}`),
    cap ? meter(name, used / cap) : undefined
  )
}

/**
 * What the run has used of each cap. Calls that were never answered count, as they do for the harness.
 * @param {RunSnapshot} run
 */
export const budgetUse = ({ usage, budget }) => {
  const { inputTokens: lostTokens, costUsd: lostCost } = usage.unanswered
  const { maxInputTokens, maxOutputTokens } = budget
  const cost = usage.costUsd === undefined ? undefined : usage.costUsd + lostCost
  return [
    gauge("Steps", usage.steps, budget.maxSteps),
    gauge("Tool calls", usage.toolCalls, budget.maxToolCalls),
    gauge(usage.estimated ? "Tokens (estimated)" : "Tokens", usage.totalTokens + lostTokens, budget.maxTotalTokens),
    maxInputTokens !== undefined && gauge("Input tokens", usage.inputTokens + lostTokens, maxInputTokens),
    maxOutputTokens !== undefined && gauge("Output tokens", usage.outputTokens, maxOutputTokens),
    gauge(usage.costPartial ? "Cost (partial)" : "Cost", cost, budget.maxCostUsd, dollars),
    gauge("Running time", usage.durationMillis, budget.maxDuration, duration)
  ]
}
