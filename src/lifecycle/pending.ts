import { counted } from "../approvals/votes.js"
import type { Pending, UncertainEffect } from "../contract/RunOutcome.js"
import { pendingInChildren } from "../teams/fold.js"
import { pendingWait } from "../waits/fold.js"
import { type Call, inputOf, isFinal, type State } from "./State.js"

export const uncertainEffectOf = (call: Call, now: string): UncertainEffect => {
  const { callId, tool, stage, idempotencyKey, summary } = call
  const {
    pendingId: id,
    reason,
    since
  } = stage._tag === "Uncertain" ? stage : { pendingId: callId, reason: "an attempt has no known end", since: now }
  const terms = call.approval?.terms ?? call.inheritedTerms
  return {
    kind: "uncertain_effect",
    id,
    since,
    callId,
    tool,
    input: inputOf(call),
    reason,
    summary,
    idempotencyKey,
    terms
  }
}

const pendingCall = (state: State, call: Call): Array<Pending> => {
  const { callId, tool, stage, approval, editedBy } = call
  if (stage._tag === "Uncertain") return [uncertainEffectOf(call, stage.since)]
  if (stage._tag !== "Waiting" || approval === undefined) return pendingWait(call)
  const { pendingId: id, reason, since, terms, input, summary, origins } = approval
  const votes = terms.approvers
    ? counted(state, approval, call.votes).map(({ actorId, at }) => ({ actorId, at }))
    : undefined
  const edit = editedBy === undefined ? undefined : { actorId: editedBy, proposed: call.input }
  return [{ kind: "approval", id, since, callId, tool, input, reason, summary, terms, votes, edit, origins }]
}

/** Every write of the run's own that may have taken effect, and has no result that says so. */
export const uncertainOf = (state: State): Array<UncertainEffect> => {
  const waiting = state.calls.flatMap((call) =>
    call.stage._tag === "Uncertain" ? uncertainEffectOf(call, call.stage.since) : []
  )
  return [...state.doubts.filter((doubt) => waiting.every(({ callId }) => callId !== doubt.callId)), ...waiting]
}

/** What the run waits for. An expired approval stays here until a resume closes it, and an uncertain write outlasts the run. */
export const pendingOf = (state: State): Array<Pending> =>
  isFinal(state)
    ? [...uncertainOf(state).filter(() => state.successor === undefined), ...pendingInChildren(state)]
    : [
        ...state.calls.flatMap((call) => pendingCall(state, call)),
        ...pendingInChildren(state),
        ...state.steps.flatMap(({ deferred }): Array<Pending> => {
          if (deferred === undefined) return []
          return [
            { kind: "deferred_model", id: deferred.pendingId, since: deferred.since, reference: deferred.reference }
          ]
        })
      ]

export const expiryOf = (entry: Pending): number => {
  const at = entry.kind === "approval" ? entry.terms.expiresAt : "expiresAt" in entry ? entry.expiresAt : undefined
  return at === undefined ? Number.POSITIVE_INFINITY : Date.parse(at)
}

/** From when the run can go on with no further answer: 0 if nothing is pending, infinite if something never expires. */
export const unblockedAt = (state: State): number =>
  isFinal(state) ? 0 : pendingOf(state).reduce((at, entry) => Math.max(at, expiryOf(entry)), 0)
