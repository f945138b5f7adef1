import type { AnthropicBody } from "./body.js"
import { claudeVersion } from "./models.js"

export interface ThinkingOptions {
  /** Turns thinking on, and lets the model decide how much. Up to Claude 4.5, it gets half of the output cap. */
  readonly thinking?: "adaptive" | undefined
  /**
   * Turns thinking on. The budget shrinks to stay below a step's output cap, and is left out when it cannot. From
   * Claude 4.7 on there are no budgets, and thinking is adaptive.
   */
  readonly thinkingBudgetTokens?: number | undefined
}

export const MIN_THINKING_TOKENS = 1_024

/** A `thinking` field to spread, in the mode that the model takes. */
export const thinkingField = (
  { thinking, thinkingBudgetTokens }: ThinkingOptions,
  model: string | undefined,
  maxTokens: number
): Pick<AnthropicBody, "thinking"> => {
  if (thinking === undefined && thinkingBudgetTokens === undefined) return {}
  // 4.6 takes both modes, so it and a model that is not known get the one that was asked for.
  const version = claudeVersion(model) ?? 4.6
  if (version > 4.6 || (version === 4.6 && thinking === "adaptive")) return { thinking: { type: "adaptive" } }
  const budget_tokens = Math.min(thinkingBudgetTokens ?? Math.floor(maxTokens / 2), maxTokens - 1)
  return budget_tokens >= MIN_THINKING_TOKENS ? { thinking: { type: "enabled", budget_tokens } } : {}
}
