import * as Either from "effect/Either"
import type { AgentEvent, EventKind, EventOf } from "../contract/AgentEvent.js"
import { isJson } from "../contract/Json.js"
import { isCutOff } from "../contract/Message.js"
import { LifecycleViolation } from "../contract/RunFailure.js"
import { afterGuard } from "../guards/fold.js"
import { advanceMessages } from "../messages/fold.js"
import { advanceChild, changeAgent } from "../teams/fold.js"
import { advanceCall, proposeCall, settleAfterEnd } from "./calls.js"
import { uncertainOf } from "./pending.js"
import {
  type Change,
  initial,
  isFinal,
  isUnderWay,
  isWriting,
  type Phase,
  type State,
  type Unstarted
} from "./State.js"
import { abandonSteps, endStep, noUsage, startStep } from "./steps.js"
import { millisIn } from "./time.js"

/** What others may record beside an owner, without taking the run from it. */
const bystanderKinds: ReadonlySet<EventKind> = new Set([
  "approval.voted",
  "approval.edited",
  "approval.decided",
  "approval.refused",
  "approval.escalated",
  "wait.answered",
  "message.received",
  "child.started",
  "child.waiting",
  "child.ended",
  "cancel.requested",
  "run.cancelled"
])

/** What people and hosts may record while no process owns the run. */
const allowedWhilePaused: ReadonlySet<EventKind> = new Set([
  ...bystanderKinds,
  "effect.settled",
  "tool.completed",
  "tool.uncertain",
  "model.completed",
  "model.failed",
  "run.resumed",
  "run.migrated",
  "run.failed"
])

export const isBystanderEvent = ({ kind }: AgentEvent): boolean => bystanderKinds.has(kind)

const start = (event: EventOf<"run.started">): State => ({
  _tag: "Started",
  runId: event.runId,
  length: 1,
  phase: { _tag: "Running", owner: 0 },
  queued: event.data.queued !== undefined,
  started: event.data,
  agent: event.data.handedTo ?? event.data.agent,
  handoffs: 0,
  definition: event.data,
  manifest: event.data.manifest,
  usage: noUsage(),
  steps: [],
  calls: [],
  callCount: 0,
  doubts: [],
  lastResponse: undefined,
  unguarded: undefined,
  rejectedOutputs: 0,
  children: [],
  earlierWrites: event.data.continues?.writes ?? event.data.parent?.writes ?? [],
  undelivered: [],
  cancelRequest: undefined,
  reference: undefined,
  activeAt: millisIn(event.occurredAt)
})

/** Why the run cannot succeed now, if it cannot. */
export const whyIncomplete = (state: State): string | undefined => {
  if (state.steps.length > 0) return "a model call has no answer"
  if (state.calls.some((call) => call.stage._tag !== "Finished")) return "a tool call has no result"
  return state.lastResponse && isCutOff(state.lastResponse.finishReason) ? "the last response was cut off" : undefined
}

const takeOver = (
  { definition }: State,
  { sequence, data }: EventOf<"run.resumed" | "run.recovered">
): Partial<State> => {
  const { instructions = definition.instructions, tools = definition.tools } = data.definition ?? {}
  return { phase: { _tag: "Running", owner: sequence }, queued: false, definition: { instructions, tools } }
}

/** Only what became of its uncertain writes may follow a run's end. */
const afterEnd = (state: State, event: AgentEvent): Change => {
  if (state.successor !== undefined) return "the run has ended"
  if (event.kind === "run.continued" && uncertainOf(state).length > 0) return { successor: event.data.successor }
  if (event.kind === "effect.settled") return settleAfterEnd(state, event)
  if (event.kind === "child.waiting") return advanceChild(state, event)
  if (event.kind === "approval.refused" && uncertainOf(state).length > 0) return {}
  const isSettled =
    event.kind === "tool.completed" &&
    state.calls.some(({ callId, stage }) => callId === event.data.callId && stage._tag === "Settled")
  return isSettled ? advanceCall(state, event) : "the run has ended"
}

const stop = (state: State, phase: Phase): Change =>
  state.calls.some(phase._tag === "Paused" ? isWriting : isUnderWay)
    ? "a write has neither a result nor a mark as uncertain"
    : { ...abandonSteps(state, phase._tag === "Paused"), phase, queued: false }

const change = (state: State, event: AgentEvent): Change => {
  switch (event.kind) {
    case "run.started":
      return "the run has already started"
    case "run.resumed":
      return state.phase._tag === "Paused" || state.queued ? takeOver(state, event) : "it is not paused"
    case "run.recovered":
      return { ...abandonSteps(state, true), ...takeOver(state, event) }
    case "run.migrated": {
      const { manifest } = event.data
      return { manifest, reference: manifest.provider === state.manifest.provider ? state.reference : undefined }
    }
    case "model.started":
      return startStep(state, event)
    case "model.completed":
    case "model.failed":
    case "model.deferred":
      return endStep(state, event)
    case "tool.proposed":
      return proposeCall(state, event)
    case "run.continued":
      return "the run has not ended"
    case "tool.inherited":
      return state.started.continues && state.usage.steps === 0
        ? advanceCall(state, event)
        : "the run is no new successor"
    case "policy.decided":
    case "approval.requested":
    case "approval.voted":
    case "approval.edited":
    case "approval.decided":
    case "approval.voided":
    case "wait.opened":
    case "wait.began":
    case "wait.answered":
    case "wait.reopened":
    case "wait.expired":
    case "tool.started":
    case "tool.completed":
    case "tool.uncertain":
    case "effect.settled":
      return advanceCall(state, event)
    case "approval.escalated":
      return { escalations: { ...state.escalations, [event.data.pendingId]: event.data.tier } }
    case "child.reserved":
    case "child.started":
    case "child.waiting":
    case "child.ended":
      return advanceChild(state, event)
    case "agent.changed":
      return changeAgent(state, event)
    case "message.received":
    case "message.delivered":
      return advanceMessages(state, event)
    case "guard.decided":
      return afterGuard(state, event.data)
    case "output.rejected":
      return { rejectedOutputs: state.rejectedOutputs + 1 }
    case "history.cut":
    case "history.compacted":
    case "approval.refused":
    case "provider.noted":
      return {}
    case "cancel.requested":
      return { cancelRequest: state.cancelRequest ?? event.data }
    case "run.paused": {
      const paused = stop(state, { _tag: "Paused", sequence: event.sequence })
      return typeof paused === "string" ? paused : { ...paused, reference: event.data.reference ?? state.reference }
    }
    case "run.completed":
      return (
        whyIncomplete(state) ?? {
          phase: { _tag: "Succeeded", output: event.data.output },
          reference: event.data.reference
        }
      )
    case "run.failed":
      return stop(state, { _tag: "Failed", error: event.data.error })
    case "run.cancelled":
      return stop(state, { _tag: "Cancelled", reason: event.data.reason })
    case "run.limited":
      return stop(state, { _tag: "Limited", stopReason: event.data.stopReason })
  }
}

/** Time counts only between the events of one owner, so no pause, crash or wait in a queue is charged. */
const withTime = (before: State, changed: Partial<State>, event: AgentEvent): State => {
  const after = { ...before, ...changed, length: before.length + 1 }
  if (isBystanderEvent(event) && event.kind !== "run.cancelled") return after
  after.activeAt = millisIn(event.occurredAt)
  const waited = (event.kind === "model.started" && event.data.waited) || 0
  const elapsed = Math.max(after.activeAt - before.activeAt, 0) - waited
  const wasLeft = event.kind === "run.recovered" || (event.kind === "run.migrated" && event.data.actorId !== undefined)
  if (elapsed !== 0 && before.phase._tag === "Running" && !before.queued && !wasLeft) {
    after.usage = { ...after.usage, durationMillis: Math.max(after.usage.durationMillis + elapsed, 0) }
  }
  return after
}

const violation = (
  reason: LifecycleViolation["reason"],
  event: AgentEvent,
  why: string
): Either.Either<never, LifecycleViolation> =>
  Either.left(
    new LifecycleViolation({
      reason,
      message: `${event.kind} is not allowed: ${why}`,
      event: isJson(event) ? event : undefined
    })
  )

/** The state after one event. It is pure: live runs, recovery, audit and replay all go through it. */
export const transition = (state: State | Unstarted, event: AgentEvent): Either.Either<State, LifecycleViolation> => {
  if (event.runId !== state.runId) return violation("wrong_run", event, `this is run ${state.runId}`)
  if (event.sequence !== state.length) return violation("wrong_sequence", event, `the next number is ${state.length}`)
  if (state._tag === "Unstarted") {
    if (event.kind === "run.started") return Either.right(start(event))
    return violation("illegal_transition", event, "the run has not started")
  }
  if (state.phase._tag === "Paused" && !allowedWhilePaused.has(event.kind)) {
    return violation("illegal_transition", event, "the run is paused")
  }
  const hasEnded = isFinal(state)
  const changed = hasEnded ? afterEnd(state, event) : change(state, event)
  if (typeof changed === "string") return violation(hasEnded ? "after_terminal" : "illegal_transition", event, changed)
  return Either.right(withTime(state, changed, event))
}

/** The state after a whole journal. */
export const fold = (events: Iterable<AgentEvent>): Either.Either<State, LifecycleViolation> => {
  let state: State | undefined
  for (const event of events) {
    const next = transition(state ?? initial(event.runId), event)
    if (Either.isLeft(next)) return next
    state = next.right
  }
  return Either.fromNullable(
    state,
    () => new LifecycleViolation({ reason: "illegal_transition", message: "A journal starts with run.started" })
  )
}
