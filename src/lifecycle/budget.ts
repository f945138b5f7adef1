import type { RecordedBudget, StopReason } from "../contract/Budget.js"
import type { RunUsage } from "../contract/Usage.js"

/** Every model in use accepts a cap this large. A larger one is sent only where the provider names it. */
const SAFE_OUTPUT_CAP = 4_096

const left = (cap: number | undefined, spent: number): number => (cap ?? Number.POSITIVE_INFINITY) - spent

/** What is left of each budget that model calls spend. */
const allowances = (budget: RecordedBudget, usage: RunUsage): ReadonlyArray<readonly [StopReason, number]> => [
  ["max_input_tokens", left(budget.maxInputTokens, usage.inputTokens + usage.unanswered.inputTokens)],
  ["max_output_tokens", left(budget.maxOutputTokens, usage.outputTokens)],
  ["max_total_tokens", left(budget.maxTotalTokens, usage.totalTokens + usage.unanswered.inputTokens)],
  ["max_cost", left(budget.maxCostUsd, (usage.costUsd ?? Number.POSITIVE_INFINITY) + usage.unanswered.costUsd)]
]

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

/** The output cap for the next call: the provider's own, lowered to what the budget has left. */
export const outputCap = (
  budget: RecordedBudget,
  usage: RunUsage,
  call: { readonly requested: number | undefined; readonly usdPerOutputToken: number }
): { readonly maxOutputTokens: number | undefined; readonly cappedBy?: StopReason } => {
  let cap: ReturnType<typeof outputCap> = { maxOutputTokens: call.requested }
  for (const [reason, amount] of allowances(budget, usage)) {
    if (reason === "max_input_tokens") continue
    const tokens = Math.max(1, Math.floor(reason === "max_cost" ? amount / call.usdPerOutputToken : amount))
    if (tokens < (cap.maxOutputTokens ?? SAFE_OUTPUT_CAP + 1)) cap = { maxOutputTokens: tokens, cappedBy: reason }
  }
  return cap
}
