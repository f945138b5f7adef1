import { h } from "./dom.js"
import { count, dollars, duration } from "./format.js"

/** @import { RunSnapshot } from "../../index.js" */

/**
 * @param {string} name
 * @param {number | undefined} used
 * @param {number | undefined} cap
 * @param {(amount: number) => string} format
 */
const gauge = (name, used, cap, format = count) => {
  if (used === undefined) return undefined
  const range = cap && { value: String(used), max: String(cap), high: String(cap * 0.8), optimum: "0" }
  return h(
    "li",
    {},
    h("span", { class: "muted" }, name),
    h("span", {}, h("strong", {}, format(used)), cap !== undefined && ` of ${format(cap)}`),
    range ? h("meter", { ...range, "aria-label": name }) : undefined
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
    gauge("Cost", cost, budget.maxCostUsd, dollars),
    gauge("Running time", usage.durationMillis, budget.maxDuration, duration)
  ]
}
