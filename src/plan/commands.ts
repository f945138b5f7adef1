import type { DataOf, Draft } from "../contract/AgentEvent.js"
import type { SettleRequest } from "../contract/Commands.js"
import { type ModelCandidate, normalised } from "../contract/ModelCandidate.js"
import type { UncertainEffect } from "../contract/RunOutcome.js"
import { pendingOf } from "../lifecycle/pending.js"
import { isFinal, isWriting } from "../lifecycle/State.js"
import { openChildren } from "../teams/fold.js"
import {
  type Answer,
  entryOf,
  holdTo,
  invalid,
  lastMention,
  nothing,
  notPending,
  type Refusal,
  refuse,
  type Try,
  type View,
  wrongAnswer
} from "./answers.js"
import { charge } from "./charge.js"
import { ABANDONED } from "./claims.js"
import { completion } from "./drafts.js"
import { closeCalls } from "./endings.js"
import { completedWith } from "./results.js"
import { lastAsk } from "./successor.js"

/** By a live owner, or by the queue. */
const isLeased = ({ state, leaseUntil, now }: View): boolean => state.phase._tag === "Running" && leaseUntil > now

/** Comes before anything else changes an abandoned run, so that the time for which it lay there is not charged. */
const takeover = (view: View, actorId: string | undefined): Array<Draft> =>
  view.state.phase._tag === "Running" && !isLeased(view)
    ? [{ kind: "run.recovered", data: { actorId, forced: false } }]
    : []

export const settle = (view: View, request: SettleRequest): Answer<Refusal> => {
  const { pendingId, actorId, roles, resolution } = request
  const attempt = { pendingId, actorId, roles, answer: resolution }
  const mention = lastMention(view, pendingId)
  const entry = entryOf(view, pendingId)
  const isRepeat =
    mention?.kind === "effect.settled" && mention.data.actorId === actorId && mention.data.resolution === resolution
  if (isRepeat) return nothing
  if (entry === undefined) return notPending(view, attempt)
  if (entry.kind !== "uncertain_effect" && entry.kind !== "deferred_model") return wrongAnswer(entry)
  if (isLeased(view)) return refuse(view, attempt, "run_busy", "The run has not paused yet. Try again when it has")
  const answer =
    entry.kind === "uncertain_effect" ? settleEffect(view, entry, request, attempt) : settleModel(view, request)
  return answer.refusal ? answer : { drafts: [...takeover(view, actorId), ...answer.drafts] }
}

const settleEffect = (
  view: View,
  { callId, tool }: UncertainEffect,
  request: SettleRequest,
  attempt: Try
): Answer<Refusal> => {
  const { state, events, limits } = view
  const { resolution, actorId, roles, reason, pendingId, output = `Done, as confirmed by ${actorId}.` } = request
  if (resolution === undefined) return invalid('An uncertain effect takes a resolution: "done", "failed" or "retry"')
  if (resolution === "retry" && isFinal(state)) {
    return refuse(
      view,
      attempt,
      "run_ended",
      `Run ${state.runId} has ended, so the write can only be said to be "done" or "failed"`
    )
  }
  // Saying what became of an approved write is as weighty as approving it.
  const ask = lastAsk(events, callId)
  const refused = ask && holdTo(view, ask, attempt)
  if (refused) return refused
  const settled: Draft = {
    kind: "effect.settled",
    data: { callId, tool, pendingId, resolution, actorId, roles, reason }
  }
  const open = state.calls.find((call) => call.callId === callId && call.stage._tag !== "Finished")
  if (resolution === "retry" || open === undefined) return { drafts: [settled] }
  const failure = { status: "failed", reason: reason ?? `it had no effect, as confirmed by ${actorId}` } as const
  return {
    drafts: [settled, completion(open, resolution === "done" ? completedWith(JSON.stringify(output), limits) : failure)]
  }
}

const settleModel = (view: View, request: SettleRequest): Answer<Refusal> => {
  const {
    candidate: given,
    pendingId,
    resolution,
    actorId,
    reason = `${actorId} gave up on the deferred call`
  } = request
  const { step = -1 } = view.state.steps.find(({ deferred }) => deferred?.pendingId === pendingId) ?? {}
  if (given !== undefined) {
    const candidate: ModelCandidate = typeof given === "string" ? { output: [{ type: "text", text: given }] } : given
    const { extensions, ...answer } = normalised(candidate, step)
    const draft = charge(
      view,
      view.state,
      { kind: "model.completed", data: { ...answer, step }, extensions },
      view.now,
      actorId
    )
    if (draft === undefined) throw new Error("The price list has not been loaded")
    return { drafts: [draft] }
  }
  if (resolution !== "failed" && resolution !== "retry")
    return invalid('A deferred model call takes a candidate, or "failed" or "retry"')
  const error = { _tag: "ModelError", reason: "unknown", message: reason, retryable: resolution === "retry" } as const
  const failure: Draft = { kind: "model.failed", data: { step, error, settledBy: actorId } }
  if (resolution === "retry") return { drafts: [failure] }
  if (openChildren(view.state).length > 0)
    return invalid('Subagents of the run still wait. Say "retry", or cancel the run')
  const sequence = view.state.length + takeover(view, actorId).length + 1
  const doubts = closeCalls(view.identity, view.state, sequence, ABANDONED)
  return { drafts: [failure, ...doubts, { kind: "run.failed", data: { error } }] }
}

/** While children are open it only records the intent. `missing` names those that cannot be closed, since they are gone. */
export const cancel = (
  view: View,
  { actorId, reason }: DataOf<"cancel.requested">,
  missing: ReadonlyArray<string> = []
): Answer => {
  const { state } = view
  if (isFinal(state)) return nothing
  // Only its owner can say how a write in flight ends.
  const isHeld = state.calls.some(isWriting) && isLeased(view)
  if (isHeld || openChildren(state).some(({ runId }) => !missing.includes(runId))) {
    return state.cancelRequest ? nothing : { drafts: [{ kind: "cancel.requested", data: { actorId, reason } }] }
  }
  const first = takeover(view, actorId)
  const why = state.calls.some(isWriting) ? ABANDONED : "the run was cancelled before its result was known"
  const doubts = closeCalls(view.identity, state, state.length + first.length, why)
  return { drafts: [...first, ...doubts, { kind: "run.cancelled", data: state.cancelRequest ?? { actorId, reason } }] }
}

/** Takes an ended run out of the inbox, once its uncertain writes wait in its successor. */
export const handOver = ({ state }: View, data: DataOf<"run.continued">): Answer =>
  pendingOf(state).length > 0 ? { drafts: [{ kind: "run.continued", data }] } : nothing
