import type { Draft } from "../contract/AgentEvent.js"
import type { ModelRequest } from "../contract/ProviderEvent.js"
import { capsOutput, roomFor, withReserved } from "../lifecycle/budget.js"
import { pendingIdOf } from "../lifecycle/ids.js"
import type { State } from "../lifecycle/State.js"
import { noTokens } from "../lifecycle/steps.js"
import { reserve } from "../quotas/plan.js"
import { closeForgotten } from "./batch.js"
import { ceilingOf } from "./ceilings.js"
import { failed, limited } from "./endings.js"
import type { FactOf, Listing, Move, Setup } from "./types.js"

/** Why a cost cap could not be held on this model, if it could not. */
export const missingPrice = (
  { model, vendor, hostedTools = [] }: ModelRequest,
  listing: Listing
): string | undefined => {
  if (model === undefined) return "maxCostUsd or a quota on cost is set, but the provider names no model to price"
  const tool = hostedTools.find((each) => !listing.pricesHosted(each))
  if (listing.costOf && tool === undefined) return undefined
  const what = `${listing.costOf ? `the hosted tool ${tool} on ` : ""}${model}${vendor ? ` at ${vendor}` : ""}`
  return `maxCostUsd or a quota on cost is set, but no price is known for ${what}. Give one in the harness's prices option`
}

/** The cap that a call has before any budget lowers it. A budget needs one, so it falls back on the model's own. */
const ownCap = (isNeeded: boolean, request: FactOf<"model.requested">, { window }: Listing): number | undefined => {
  if (request.data.maxOutputTokens !== undefined || !isNeeded) return request.data.maxOutputTokens
  const left = (window ?? 0) - request.promptTokens
  return Math.min(ceilingOf(request.data.model), left > 0 ? left : Number.POSITIVE_INFINITY)
}

/** Permits a model call, if its prompt and some output fit what the budget has left. */
export const permit = (setup: Setup, state: State, request: FactOf<"model.requested">, now: number): Move => {
  const { data, promptTokens: inputTokens, extensions } = request
  const { model, origin, vendor, serviceTier, nested } = data
  const { budget } = state.started
  const forgotten = nested ? [] : closeForgotten(state)
  if (forgotten.length > 0) return { drafts: forgotten }
  const listing = setup.lookUp(data)
  if (listing === undefined) return { next: { _tag: "LoadPrices" } }
  const costCapped = budget.maxCostUsd !== undefined || setup.hasModelQuotas === true
  const unpriced = costCapped && missingPrice(data, listing)
  if (unpriced) return failed({ _tag: "PriceUnknown", message: unpriced })

  const costWith = (outputTokens: number) =>
    listing.costOf?.({ serviceTier, ...noTokens, inputTokens, outputTokens }, now)
  const costUsd = costWith(0)
  const call = {
    inputTokens,
    costUsd: costUsd ?? 0,
    usdPerOutputToken: costCapped ? ((costWith(1_000) ?? 0) - (costUsd ?? 0)) / 1_000 : 0,
    cap: ownCap(costCapped || capsOutput(budget), request, listing),
    leastCap: data.minOutputTokens ?? 1
  }
  const room = roomFor(budget, state.usage, call)
  if (typeof room === "string") return limited(room)
  // Calls in flight may spend what they were allowed. This one waits for them, rather than be cut short on a guess.
  if (state.steps.length > 0 && (nested || state.steps.every((step) => step.nested))) {
    const beside = roomFor(budget, withReserved(state), call)
    if (typeof beside === "string" || beside.maxOutputTokens !== room.maxOutputTokens)
      return { next: { _tag: "Postpone" } }
  }
  const reserved = setup.hasModelQuotas
    ? reserve(state, request, { ...call, cap: room.maxOutputTokens }, costWith)
    : undefined
  if (reserved && !("quotas" in reserved)) return reserved
  const step = state.usage.steps
  const { maxOutputTokens, cappedBy = room.cappedBy } = reserved ?? room
  const maxCostUsd = reserved?.maxCostUsd ?? (costCapped ? costWith(maxOutputTokens ?? 0) : undefined)
  const started = {
    step,
    model,
    origin: origin === state.manifest.provider ? undefined : origin,
    vendor,
    serviceTier,
    nested: nested || undefined,
    maxOutputTokens,
    cappedBy,
    estimate: { inputTokens, costUsd, maxCostUsd },
    quotas: reserved?.quotas,
    waited: request.waitingSince === undefined ? undefined : Math.max(Math.floor(now - request.waitingSince), 0)
  }
  return {
    drafts: [{ kind: "model.started", data: started, extensions }],
    quotes: true,
    takesFact: true,
    save: "now",
    next: { _tag: "Permit", of: request, step, maxOutputTokens }
  }
}

export const defer = (
  { identity }: Setup,
  state: State,
  { kind, data, extensions }: FactOf<"model.deferred">
): Draft => ({
  kind,
  data: { ...data, pendingId: pendingIdOf(identity, state.length, "deferred", data.step) },
  extensions
})
