import type { AgentEvent, DataOf } from "../../contract/AgentEvent.js"
import type { RecordedBudget, StopReason } from "../../contract/Budget.js"
import { type Intent, roomFor, stopBeforeModel, stopBeforeTool } from "../../lifecycle/budget.js"
import type { State } from "../../lifecycle/State.js"
import { wholeCost } from "../Run.js"
import type { BudgetChange } from "./Change.js"

/** An event, with the states on either side of it. */
export interface Step {
  readonly event: AgentEvent
  readonly before: State
  readonly after: State
}

const capNames: Readonly<Record<Exclude<StopReason, "quota">, keyof RecordedBudget>> = {
  max_steps: "maxSteps",
  max_tool_calls: "maxToolCalls",
  max_input_tokens: "maxInputTokens",
  max_output_tokens: "maxOutputTokens",
  max_total_tokens: "maxTotalTokens",
  max_cost: "maxCostUsd",
  max_duration: "maxDuration"
}

const capOf = (budget: RecordedBudget, name: keyof RecordedBudget): number => budget[name] ?? Number.POSITIVE_INFINITY

const intentOf = ({ estimate: { inputTokens, costUsd = 0 } }: DataOf<"model.started">): Intent => ({
  inputTokens,
  costUsd,
  usdPerOutputToken: 0,
  cap: undefined,
  leastCap: 1
})

/** The journal has no price per token. All that a call cost beyond its estimated prompt is put down to its output. */
const withOutput = (call: Intent, { usage: { outputTokens }, costUsd = 0 }: DataOf<"model.completed">): Intent => ({
  ...call,
  cap: outputTokens,
  usdPerOutputToken: Math.max(0, costUsd - call.costUsd) / Math.max(1, outputTokens)
})

const stopAt = (budget: RecordedBudget, { event: { kind, data }, before, after }: Step): BudgetChange["after"] => {
  if (after.usage.durationMillis >= capOf(budget, "maxDuration")) return "max_duration"
  if (kind === "model.started") {
    if (budget.maxCostUsd !== undefined && data.estimate.costUsd === undefined) return "price_unknown"
    const room = roomFor(budget, before.usage, intentOf(data))
    return typeof room === "string" ? room : undefined
  }
  if (kind === "model.completed") {
    if (budget.maxCostUsd !== undefined && wholeCost(data) === undefined) return "price_unknown"
    const started = before.steps.find(({ step }) => step === data.step)
    const caps = { ...budget, maxSteps: undefined }
    const room = started && roomFor(caps, before.usage, withOutput(intentOf(started), data))
    return typeof room === "object" ? room.cappedBy : room
  }
  if (kind !== "policy.decided" || data.verdict === "deny") return undefined
  const isFirstAttempt = before.calls.some((call) => call.callId === data.callId && call.attempts === 0)
  return isFirstAttempt ? stopBeforeTool(budget, before.usage) : undefined
}

/** The first place at which `budget` would have stopped a run that went on, or let one go on that was stopped. */
export const budgetChange = (
  steps: ReadonlyArray<Step>,
  recorded: RecordedBudget,
  budget: RecordedBudget
): Pick<BudgetChange, "sequence" | "before" | "after"> | undefined => {
  // The run has already been held to the other caps, with whatever overshoot the harness allows.
  const lowered = Object.values(capNames).filter((name) => capOf(budget, name) < capOf(recorded, name))
  const tighter: RecordedBudget = Object.fromEntries(lowered.map((name) => [name, budget[name]]))
  for (const step of steps) {
    const { kind, data, sequence } = step.event
    if (kind !== "run.limited") {
      const after = stopAt(tighter, step)
      if (after) return { sequence, after }
      continue
    }
    const before = data.stopReason
    if (before === "quota" || capOf(budget, capNames[before]) <= capOf(recorded, capNames[before])) return undefined
    const atTool = step.before.calls.some((call) => call.stage._tag === "Proposed")
    const after = (atTool ? stopBeforeTool : stopBeforeModel)(budget, step.after.usage)
    return after === before ? undefined : { sequence, before, after }
  }
  return undefined
}
