import type { DataOf, EventOf } from "../contract/AgentEvent.js"
import type { ModelErrorReason } from "../contract/ModelError.js"
import type { RunUsage, TokenUsage } from "../contract/Usage.js"
import type { Change, State, Step } from "./State.js"

export const noTokens: TokenUsage = {
  inputTokens: 0,
  cachedInputTokens: 0,
  cacheWriteTokens: 0,
  outputTokens: 0,
  reasoningTokens: 0
}

export const noUsage = (): RunUsage => ({
  ...noTokens,
  totalTokens: 0,
  steps: 0,
  toolCalls: 0,
  costUsd: 0,
  durationMillis: 0,
  estimated: false,
  unanswered: { inputTokens: 0, costUsd: 0 }
})

type Price = Pick<DataOf<"model.completed">, "costUsd" | "costPartial" | "estimated">

/** What has a price stays counted, and says that it is not all. */
export const addCost = (usage: RunUsage, price: Price): Pick<RunUsage, "costUsd" | "costPartial"> => {
  const costUsd = (usage.costUsd ?? 0) + (price.costUsd ?? 0)
  const isWhole = [usage, price].every((part) => part.costUsd !== undefined && !part.costPartial)
  if (isWhole) return { costUsd }
  return costUsd === 0 ? { costUsd: undefined } : { costUsd, costPartial: true }
}

const charge = (usage: RunUsage, tokens: TokenUsage, price: Price): RunUsage => ({
  ...usage,
  inputTokens: usage.inputTokens + tokens.inputTokens,
  cachedInputTokens: usage.cachedInputTokens + tokens.cachedInputTokens,
  cacheWriteTokens: usage.cacheWriteTokens + tokens.cacheWriteTokens,
  outputTokens: usage.outputTokens + tokens.outputTokens,
  reasoningTokens: usage.reasoningTokens + tokens.reasoningTokens,
  totalTokens: usage.totalTokens + tokens.inputTokens + tokens.outputTokens,
  ...addCost(usage, price),
  estimated: usage.estimated || price.estimated === true
})

const chargeUnanswered = (usage: RunUsage, { estimate }: Step): RunUsage => ({
  ...usage,
  unanswered: {
    inputTokens: usage.unanswered.inputTokens + estimate.inputTokens,
    costUsd: usage.unanswered.costUsd + (estimate.costUsd ?? 0)
  }
})

/** Failures after which the server may have done, and billed, the work. */
const mayHaveBeenBilled: ReadonlySet<ModelErrorReason> = new Set([
  "network",
  "timeout",
  "truncated",
  "invalid_response",
  "unknown"
])

/** Gives up on open model calls, and charges their prompts. Deferred ones outlive an owner, though not the run. */
export const abandonSteps = (state: State, keepDeferred: boolean): Partial<State> => {
  const kept = (step: Step): boolean => keepDeferred && step.deferred !== undefined
  return {
    steps: state.steps.filter(kept),
    usage: state.steps.filter((step) => !kept(step)).reduce(chargeUnanswered, state.usage)
  }
}

export const startStep = (state: State, { data }: EventOf<"model.started">): Change => {
  if (data.step !== state.usage.steps) return `the next step is ${state.usage.steps}`
  if (!data.nested && state.steps.some((step) => !step.nested)) return "the model call before it has no answer"
  return { steps: [...state.steps, data], usage: { ...state.usage, steps: state.usage.steps + 1 } }
}

export const endStep = (
  state: State,
  event: EventOf<"model.completed" | "model.failed" | "model.deferred">
): Change => {
  const step = state.steps.find((open) => open.step === event.data.step)
  if (step === undefined) return `no model call ${event.data.step} was permitted and is still open`
  const steps = state.steps.filter((open) => open !== step)
  switch (event.kind) {
    case "model.deferred":
      if (step.deferred) return `model call ${step.step} is already deferred`
      return { steps: [...steps, { ...step, deferred: { ...event.data, since: event.occurredAt } }] }
    case "model.failed": {
      const { usage, error } = event.data
      if (usage) return { steps, usage: charge(state.usage, usage, event.data) }
      return { steps, usage: mayHaveBeenBilled.has(error.reason) ? chargeUnanswered(state.usage, step) : state.usage }
    }
    case "model.completed": {
      const usage = charge(state.usage, event.data.usage, event.data)
      if (step.nested) return { steps, usage, reference: undefined }
      return {
        steps,
        usage,
        reference: undefined,
        calls: state.calls.filter((call) => call.stage._tag !== "Finished"),
        unguarded: event.data.settledBy === undefined ? undefined : event.data.output,
        lastResponse: { finishReason: event.data.finishReason, cappedBy: step.cappedBy }
      }
    }
  }
}
