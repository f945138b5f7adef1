import type { StopReason } from "../contract/Budget.js"
import { type Intent, roomFor } from "../lifecycle/budget.js"
import type { State } from "../lifecycle/State.js"
import { noUsage } from "../lifecycle/steps.js"
import { limited } from "../plan/endings.js"
import type { FactOf, Move, Ruling, Verdict, Wish } from "../plan/types.js"
import type { Counter, Taken } from "./contract.js"
import { NANO_PER_USD, nanoUsd } from "./counters.js"

const isOver = ({ used, amount, max }: Wish): boolean => amount > 0 && used + amount > max

/** What each quota that the call would pass says of it. */
export const quotaVerdicts = ({ wishes = [] }: Pick<Ruling, "wishes">): Array<Verdict> =>
  wishes.filter(isOver).map(({ quota, window, used, amount, max, whenReached }) => {
    const rule = `quota:${quota}`
    const left = `${Math.max(max - used, 0)} of ${max} is left${window === "ever" ? "" : ` for ${window}`}`
    const reason = `the quota ${quota} is reached: this takes ${amount}, and ${left}`
    return { verdict: "deny", ...whenReached, reason: whenReached?.reason ?? reason, rule, cover: rule }
  })

export const takesOf = ({ wishes }: Ruling): Array<Taken> | undefined =>
  wishes?.map((wish) => {
    const { quota, key, window, max, amount } = wish
    return { quota, key, window, max, amount, exceeds: isOver(wish) || undefined }
  })

interface Reservation {
  readonly maxOutputTokens: number | undefined
  readonly cappedBy?: StopReason | undefined
  readonly maxCostUsd: number
  readonly quotas: ReadonlyArray<Counter>
}

/**
 * Fits a model call into what the quotas on cost have left. One that fits what is spent, but not what other calls have
 * reserved, waits for those: were it cut short or let through on a guess, the overshoot would grow with their number.
 */
export const reserve = (
  state: State,
  request: FactOf<"model.requested">,
  call: Intent,
  costWith: (outputTokens: number) => number | undefined
): Move | Reservation => {
  const { levels } = request
  if (levels === undefined) return { next: { _tag: "ReadQuotas", of: request } }
  const left = Math.min(...levels.map(({ max, used }) => max - used))
  const fit = roomFor({ maxCostUsd: left / NANO_PER_USD }, noUsage(), call)
  if (typeof fit === "string") return limited("quota")
  const room = Math.min(nanoUsd(costWith(fit.maxOutputTokens ?? 0) ?? 0), left)
  const level = levels.find(({ max, used, held }) => used + held + room > max)
  if (level && state.steps.length > 0) return { next: { _tag: "Postpone" } }
  if (level) return { save: "now", next: { _tag: "ReadQuotas", of: request, until: { level, room } } }
  return {
    maxOutputTokens: fit.maxOutputTokens,
    cappedBy: fit.cappedBy && "quota",
    maxCostUsd: room / NANO_PER_USD,
    quotas: levels.map(({ quota, key, window, max }) => ({ quota, key, window, max }))
  }
}
