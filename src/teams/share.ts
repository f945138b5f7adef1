import { type RecordedBudget, tightestBudget } from "../contract/Budget.js"
import type { RunUsage } from "../contract/Usage.js"
import { spentOf, withReserved } from "../lifecycle/budget.js"
import type { State } from "../lifecycle/State.js"
import { openChildren } from "./fold.js"

const caps = ["maxSteps", "maxToolCalls", "maxInputTokens", "maxOutputTokens", "maxTotalTokens", "maxCostUsd"] as const

/**
 * A child's budget: an equal part, among so many siblings that have none yet, of what its parent has neither spent nor
 * reserved. Time is not divided, since siblings run together and stop with their parent.
 */
export const shareOf = (state: State, siblings: number, own: RecordedBudget): RecordedBudget => {
  const spent = spentOf(withReserved(state))
  const share: { -readonly [Cap in keyof RecordedBudget]: number } = {}
  for (const cap of caps) {
    const whole = state.started.budget[cap]
    if (whole === undefined) continue
    const unspent = (budget: RecordedBudget, usage: RunUsage | undefined): number =>
      Math.max((budget[cap] ?? 0) - (usage ? spentOf(usage)[cap] : 0), 0)
    const reserved = openChildren(state).reduce((sum, { budget, usage }) => sum + unspent(budget, usage), 0)
    // Each sibling's own call counts too.
    const part = Math.max(whole - spent[cap] - reserved - (cap === "maxToolCalls" ? siblings : 0), 0) / siblings
    share[cap] = cap === "maxCostUsd" ? part : Math.floor(part)
  }
  return tightestBudget(share, own)
}
