import type { Pending, UncertainEffect } from "../contract/RunOutcome.js"
import type { ApprovalTerms } from "../contract/Tool.js"
import { type Approval, type Call, inputOf, isFinal, type State } from "./State.js"

export const uncertainEffectOf = (call: Call, now: string): UncertainEffect => {
  const { callId, tool, stage, idempotencyKey } = call
  const {
    pendingId: id,
    reason,
    since
  } = stage._tag === "Uncertain" ? stage : { pendingId: callId, reason: "an attempt has no known end", since: now }
  return { kind: "uncertain_effect", id, since, callId, tool, input: inputOf(call), reason, idempotencyKey }
}

const pendingCall = (call: Call): Array<Pending> => {
  const { callId, tool, stage, approval } = call
  if (stage._tag === "Uncertain") return [uncertainEffectOf(call, stage.since)]
  if (stage._tag !== "Waiting" || approval === undefined) return []
  const { pendingId: id, reason, since, terms, input } = approval
  return [{ kind: "approval", id, since, callId, tool, input, reason, terms }]
}

/** Every write that may have taken effect, and has no result that says so. */
export const uncertainOf = (state: State): Array<UncertainEffect> => {
  const waiting = state.calls.flatMap(pendingCall).filter((entry) => entry.kind === "uncertain_effect")
  return [...state.doubts.filter((doubt) => waiting.every(({ callId }) => callId !== doubt.callId)), ...waiting]
}

/** What the run waits for. An expired approval stays here until a resume closes it, and an uncertain write outlasts the run. */
export const pendingOf = (state: State): Array<Pending> =>
  isFinal(state)
    ? uncertainOf(state).filter(() => state.successor === undefined)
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
  isFinal(state) ? 0 : pendingOf(state).reduce((at, entry) => Math.max(at, expiryOf(entry)), 0)

export type Person = NonNullable<Approval["approver"]>

/** Why this person cannot answer on these terms, if they cannot. */
export const unmetTerm = (
  state: State,
  terms: ApprovalTerms,
  { actorId, roles = [] }: Person
): "self_approval" | "missing_role" | undefined => {
  if (actorId === state.started.request.actorId && !terms.allowSelfApproval) return "self_approval"
  return terms.roles === undefined || terms.roles.some((role) => roles.includes(role)) ? undefined : "missing_role"
}
