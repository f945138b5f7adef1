import type { Draft } from "../contract/AgentEvent.js"
import { completeUsage } from "../contract/estimate.js"
import type { ProviderDraft } from "../contract/ProviderEvent.js"
import type { Billing, ReportedUsage } from "../contract/Usage.js"
import type { State, Step } from "../lifecycle/State.js"
import type { Setup } from "./types.js"

const standardTiers: ReadonlySet<string | undefined> = new Set([undefined, "default", "standard", "auto", "on_demand"])

/** Only what makes the price other than the usual. A server that names no tier is taken to bill the one asked for. */
const billingOf = (reported: ReportedUsage | undefined, step: Step | undefined): Billing | undefined => {
  const { oneHourCacheWriteTokens, serviceTier = step?.serviceTier, hostedCalls = {} } = reported ?? {}
  const used = Object.entries(hostedCalls).filter(([, count]) => count > 0)
  if (!oneHourCacheWriteTokens && standardTiers.has(serviceTier) && used.length === 0) return undefined
  return {
    oneHourCacheWriteTokens: oneHourCacheWriteTokens || undefined,
    serviceTier: standardTiers.has(serviceTier) ? undefined : serviceTier,
    hostedCalls: used.length === 0 ? undefined : Object.fromEntries(used)
  }
}

/** The event that records a model call's end, with its tokens and cost. Nothing means that prices must be loaded. */
export const charge = (
  { lookUp }: Pick<Setup, "lookUp">,
  state: State,
  event: ProviderDraft<"model.completed" | "model.failed">,
  now: number,
  settledBy?: string
): Draft | undefined => {
  const { kind, data, extensions } = event
  const step = state.steps.find((open) => open.step === data.step)
  const listing = lookUp({
    model: step?.model ?? (kind === "model.completed" ? data.model : undefined),
    vendor: step?.vendor
  })
  if (listing === undefined) return undefined
  const priced = (reported: ReportedUsage | undefined, output: Parameters<typeof completeUsage>[2]) => {
    const { usage, estimated } = completeUsage(reported, step?.estimate.inputTokens ?? 0, output)
    const billing = billingOf(reported, step)
    const costUsd = listing.costOf?.(billing ? { ...usage, ...billing } : usage, now)
    const costPartial =
      (costUsd !== undefined && !Object.keys(billing?.hostedCalls ?? {}).every(listing.pricesHosted)) || undefined
    return { usage, estimated, billing, costUsd, costPartial }
  }
  if (kind === "model.failed")
    return { kind, data: { ...data, ...(data.error.usage && priced(data.error.usage, [])) }, extensions }
  const { output, finishReason, model } = data
  return {
    kind,
    data: { step: data.step, output, finishReason, model, ...priced(data.usage, output), settledBy },
    extensions
  }
}
