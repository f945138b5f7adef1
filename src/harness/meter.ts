import * as Effect from "effect/Effect"
import type { Draft } from "../contract/AgentEvent.js"
import { completeUsage } from "../contract/estimate.js"
import type { ModelRequest, ProviderDraft } from "../contract/ProviderEvent.js"
import { outputCap, stopBeforeModel } from "../lifecycle/budget.js"
import { type Activation, failed, limited, type Stop } from "./Activation.js"
import type { Journal } from "./journal/Journal.js"
import { noTokens } from "./prices.js"

export const noPriceFor = (model: string | undefined): string =>
  model === undefined
    ? "maxCostUsd is set, but the provider names no model to price"
    : `maxCostUsd is set, but no price is known for ${model}. Give one in the harness's prices option`

/** The event that permits a model call, if the budget has room for one. */
export const permitFor = <R>(
  { journal, promptTokens }: Activation<R>,
  { model, origin, nested, maxOutputTokens: requested }: ModelRequest
): Effect.Effect<Draft<"model.started">, Stop> =>
  Effect.flatMap(journal.env.tariffOf(model), (tariff) => {
    const { usage, started, manifest } = journal.state
    const stopReason = stopBeforeModel(started.budget, usage)
    if (stopReason) return Effect.fail(limited(stopReason))
    const costCapped = started.budget.maxCostUsd !== undefined
    if (costCapped && !tariff) return Effect.fail(failed({ _tag: "PriceUnknown", message: noPriceFor(model) }))

    const prompt = { ...noTokens, inputTokens: promptTokens }
    const costUsd = tariff?.(prompt, journal.now())
    const usdPerOutputToken = costCapped
      ? (tariff?.({ ...prompt, outputTokens: 1 }, journal.now()) ?? 0) - (costUsd ?? 0)
      : 0
    return Effect.succeed({
      kind: "model.started",
      data: {
        step: usage.steps,
        model,
        origin: origin === manifest.provider ? undefined : origin,
        nested: nested || undefined,
        ...outputCap(started.budget, usage, { requested, usdPerOutputToken }),
        estimate: { inputTokens: promptTokens, costUsd }
      }
    })
  })

/** The event that records a model call's end, with its tokens and cost. */
export const chargeFor = (
  journal: Journal,
  event: ProviderDraft<"model.completed" | "model.failed">,
  settledBy?: string
): Effect.Effect<Draft<"model.completed" | "model.failed">> => {
  const step = journal.state.steps.find((open) => open.step === event.data.step)
  const promptTokens = step?.estimate.inputTokens ?? 0
  const { extensions } = event
  const model = step?.model ?? (event.kind === "model.completed" ? event.data.model : undefined)
  return Effect.map(journal.env.tariffOf(model), (tariff) => {
    const priced = ({ usage, estimated }: ReturnType<typeof completeUsage>) => ({
      usage,
      estimated,
      costUsd: tariff?.(usage, journal.now())
    })
    if (event.kind === "model.completed") {
      const { step, output, finishReason, usage, model } = event.data
      const counted = priced(completeUsage(usage, promptTokens, output))
      return { kind: event.kind, data: { step, output, finishReason, model, ...counted, settledBy }, extensions }
    }
    const { usage } = event.data.error
    return {
      kind: event.kind,
      data: { ...event.data, ...(usage && priced(completeUsage(usage, promptTokens, []))) },
      extensions
    }
  })
}
