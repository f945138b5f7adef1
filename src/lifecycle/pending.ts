import type { Pending, UncertainEffect } from "../contract/RunOutcome.js"
import { type Call, isFinal, type State } from "./State.js"

const pendingCall = (call: Call): Array<Pending> => {
  const { callId, tool, stage, approval, idempotencyKey } = call
  const input = approval ? approval.input : call.input
  if (stage._tag === "Uncertain") {
    const { pendingId: id, reason, since } = stage
    return [{ kind: "uncertain_effect", id, since, callId, tool, input, reason, idempotencyKey }]
  }
  if (stage._tag !== "Waiting" || approval === undefined) return []
  const { pendingId: id, reason, since, terms } = approval
  return [{ kind: "approval", id, since, callId, tool, input, reason, terms }]
}

export const uncertainOf = (state: State): Array<UncertainEffect> =>
  state.calls.flatMap(pendingCall).filter((entry) => entry.kind === "uncertain_effect")

/** What the run waits for. An expired approval stays here until a resume closes it. */
export const pendingOf = (state: State): Array<Pending> =>
  isFinal(state)
    ? []
    : [
        ...state.calls.flatMap(pendingCall),
        ...state.steps.flatMap(({ deferred }): Array<Pending> => {
          if (deferred === undefined) return []
          return [
            { kind: "deferred_model", id: deferred.pendingId, since: deferred.since, reference: deferred.reference }
          ]
        })
      ]

export const expiryOf = (entry: Pending): number =>
  entry.kind === "approval" && entry.terms.expiresAt !== undefined
    ? Date.parse(entry.terms.expiresAt)
    : Number.POSITIVE_INFINITY

/** From when the run can go on with no further answer: 0 if nothing is pending, infinite if something never expires. */
export const unblockedAt = (state: State): number =>
  pendingOf(state).reduce((at, entry) => Math.max(at, expiryOf(entry)), 0)
