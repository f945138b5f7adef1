import type { Draft } from "../contract/AgentEvent.js"
import { expiryOf, pendingOf } from "../lifecycle/pending.js"
import type { State } from "../lifecycle/State.js"

/** The tiers that have not been announced, each with the time from which it may answer. A root speaks for its children. */
const tiersAhead = (state: State): Array<{ readonly at: number; readonly notice: Draft }> =>
  pendingOf(state).flatMap((entry) => {
    if (entry.kind !== "approval" || state.started.parent) return []
    const { id: pendingId, tool, since, terms } = entry
    return (terms.escalate ?? [])
      .map(({ after, roles }, index) => ({
        at: Date.parse(since) + after,
        notice: { kind: "approval.escalated", data: { pendingId, tool, tier: index + 1, roles } } as const
      }))
      .slice(state.escalations?.[pendingId] ?? 0)
      .filter(({ at }) => at < expiryOf(entry))
  })

export const nextEscalationAt = (state: State): number => Math.min(...tiersAhead(state).map(({ at }) => at))

export const announceEscalations = (state: State, now: number): Array<Draft> =>
  tiersAhead(state).flatMap(({ at, notice }) => (at <= now ? notice : []))
