import type { Budget } from "../../contract/Budget.js"
import { dollars, duration, option, type Param, whole } from "../parse/params.js"

type Caps = Pick<Budget, "maxSteps" | "maxToolCalls" | "maxTotalTokens" | "maxCostUsd" | "maxDuration">

export const budgetParams: { readonly [Name in keyof Caps]-?: Param<Caps[Name]> } = {
  maxSteps: option("max-steps", whole(0), "Tighten the budget: model calls"),
  maxToolCalls: option("max-tool-calls", whole(0), "Tighten the budget: tool calls"),
  maxTotalTokens: option("max-tokens", whole(0), "Tighten the budget: tokens in and out"),
  maxCostUsd: option("max-cost", dollars, "Tighten the budget: cost"),
  maxDuration: option("max-duration", duration, "Tighten the budget: running time, such as 90s")
}

/** Nothing, where no cap was given. */
export const budgetOf = ({
  maxSteps,
  maxToolCalls,
  maxTotalTokens,
  maxCostUsd,
  maxDuration
}: Caps): Budget | undefined => {
  const budget = { maxSteps, maxToolCalls, maxTotalTokens, maxCostUsd, maxDuration }
  return Object.values(budget).some((cap) => cap !== undefined) ? budget : undefined
}
