import type { RecordedBudget, StopReason } from "../contract/Budget.js"
import type { RunUsage } from "../contract/Usage.js"
import type { State } from "./State.js"

const left = (cap: number | undefined, spent: number): number => (cap ?? Number.POSITIVE_INFINITY) - spent

/** What has no price could have cost anything. */
const costOf = ({ costUsd, costPartial, unanswered }: RunUsage): number =>
  costUsd === undefined || costPartial ? Number.POSITIVE_INFINITY : costUsd + unanswered.costUsd

/** What counts against each cap. */
export const spentOf = (usage: RunUsage): Record<Exclude<keyof RecordedBudget, "maxDuration">, number> => ({
  maxSteps: usage.steps,
  maxToolCalls: usage.toolCalls,
  maxInputTokens: usage.inputTokens + usage.unanswered.inputTokens,
  maxOutputTokens: usage.outputTokens,
  maxTotalTokens: usage.totalTokens + usage.unanswered.inputTokens,
  maxCostUsd: costOf(usage)
})

/** Usage as it would stand if every call in flight spent all that it may. */
export const withReserved = ({ usage, steps }: State): RunUsage => {
  const sum = { ...usage, costUsd: usage.costUsd ?? 0 }
  for (const { estimate, maxOutputTokens = 0 } of steps) {
    sum.inputTokens += estimate.inputTokens
    sum.outputTokens += maxOutputTokens
    sum.totalTokens += estimate.inputTokens + maxOutputTokens
    sum.costUsd += estimate.maxCostUsd ?? 0
  }
  return sum
}

/** What is left of each budget that model calls spend. */
const allowances = (budget: RecordedBudget, usage: RunUsage): ReadonlyArray<readonly [StopReason, number]> => {
  const spent = spentOf(usage)
  return [
    ["max_input_tokens", left(budget.maxInputTokens, spent.maxInputTokens)],
    ["max_output_tokens", left(budget.maxOutputTokens, spent.maxOutputTokens)],
    ["max_total_tokens", left(budget.maxTotalTokens, spent.maxTotalTokens)],
    ["max_cost", left(budget.maxCostUsd, budget.maxCostUsd === undefined ? 0 : spent.maxCostUsd)]
  ]
}

export const stopBeforeModel = (budget: RecordedBudget, usage: RunUsage): StopReason | undefined => {
  if (left(budget.maxSteps, usage.steps) <= 0) return "max_steps"
  if (left(budget.maxDuration, usage.durationMillis) <= 0) return "max_duration"
  return allowances(budget, usage).find(([, amount]) => amount <= 0)?.[0]
}

/** A run that has overspent acts no further, even on a response that is already paid for. */
export const stopBeforeTool = (budget: RecordedBudget, usage: RunUsage): StopReason | undefined => {
  if (left(budget.maxToolCalls, usage.toolCalls) <= 0) return "max_tool_calls"
  if (left(budget.maxDuration, usage.durationMillis) <= 0) return "max_duration"
  return allowances(budget, usage).find(([, amount]) => amount < 0)?.[0]
}

/** Whether a budget can be held only by capping each call's output. */
export const capsOutput = ({ maxOutputTokens, maxTotalTokens, maxCostUsd }: RecordedBudget): boolean =>
  (maxOutputTokens ?? maxTotalTokens ?? maxCostUsd) !== undefined

/** A model call that is about to be made. */
export interface Intent {
  /** The estimated size and cost of its prompt. */
  readonly inputTokens: number
  readonly costUsd: number
  readonly usdPerOutputToken: number
  /** Its output cap before any budget lowers it, and the smallest that the server takes. */
  readonly cap: number | undefined
  readonly leastCap: number
}

/** The output cap that the budget leaves once the prompt is paid for, or the cap in which the call does not fit. */
export const roomFor = (
  budget: RecordedBudget,
  usage: RunUsage,
  call: Intent
): StopReason | { readonly maxOutputTokens: number | undefined; readonly cappedBy?: StopReason } => {
  const spent = stopBeforeModel(budget, usage)
  if (spent) return spent
  let room: ReturnType<typeof roomFor> & object = { maxOutputTokens: call.cap }
  for (const [reason, amount] of allowances(budget, usage)) {
    const rest = amount - (reason === "max_cost" ? call.costUsd : reason === "max_output_tokens" ? 0 : call.inputTokens)
    if (rest < 0) return reason
    if (reason === "max_input_tokens") continue
    const tokens = reason === "max_cost" ? Math.floor(rest / call.usdPerOutputToken) : rest
    if (tokens < call.leastCap) return reason
    if (tokens < (room.maxOutputTokens ?? Number.POSITIVE_INFINITY))
      room = { maxOutputTokens: tokens, cappedBy: reason }
  }
  return room
}
