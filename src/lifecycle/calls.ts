import { type ApprovalEvent, advanceApproval, asTold, votesAfterRetry } from "../approvals/fold.js"
import type { EventOf } from "../contract/AgentEvent.js"
import { isCutOff } from "../contract/Message.js"
import { advanceWait, type WaitEvent } from "../waits/fold.js"
import { callIdAt } from "./ids.js"
import { uncertainEffectOf, uncertainOf } from "./pending.js"
import { type Call, type CallStage, type Change, isInDoubt, isUnderWay, isWriting, type State } from "./State.js"

type CallEvent =
  | EventOf<
      "tool.inherited" | "policy.decided" | "tool.started" | "tool.completed" | "tool.uncertain" | "effect.settled"
    >
  | ApprovalEvent
  | WaitEvent

export const proposeCall = (state: State, { data }: EventOf<"tool.proposed">): Change => {
  const next = callIdAt(state.callCount + 1)
  if (data.callId !== next) return `the next call id is ${next}`
  if (!data.nested) {
    if (state.steps.some((step) => !step.nested)) return "a tool was proposed before the model's response had ended"
    if (state.lastResponse && isCutOff(state.lastResponse.finishReason)) {
      return "a tool was proposed from a response that was cut off"
    }
  }
  const call: Call = {
    stage: { _tag: "Proposed" },
    decisions: 0,
    attempts: 0,
    idempotencyKey: undefined,
    normalInput: undefined,
    summary: undefined,
    takes: undefined,
    ...data
  }
  return { calls: [...state.calls, call], callCount: state.callCount + 1 }
}

const afterPolicy = (call: Call, { verdict, reason }: EventOf<"policy.decided">["data"]): CallStage => {
  if (verdict === "deny") return { _tag: "Refused", reason: reason ?? "denied by policy" }
  return verdict === "allow" || call.approval?.approver ? { _tag: "Cleared" } : { _tag: "Asking" }
}

const mayFinish = (call: Call, { status }: EventOf<"tool.completed">["data"]["result"], inDoubt: boolean): boolean => {
  const stage = call.stage._tag
  if (stage === "Uncertain" || stage === "Finished") return false
  if (inDoubt ? status === "failed" || status === "denied" : status === "uncertain") return false
  return status !== "completed" || ["Started", "Settled", "Answered", "Delegated"].includes(stage)
}

/** The call after an event, or nothing if its stage does not allow the event. */
const advance = (call: Call, event: CallEvent, inDoubt: boolean): Call | undefined => {
  const { stage } = call
  switch (event.kind) {
    case "tool.inherited": {
      if (stage._tag !== "Proposed" || call.decisions > 0) return undefined
      const { terms: inheritedTerms, idempotencyKey, input: normalInput, editedBy, takes, result } = event.data
      const attempted = idempotencyKey !== undefined
      const next: CallStage = result ? { _tag: "Finished", result } : { _tag: attempted ? "Started" : "Proposed" }
      const attempts = Number(attempted)
      return { ...call, stage: next, inheritedTerms, idempotencyKey, normalInput, editedBy, takes, attempts }
    }
    case "policy.decided": {
      // The only way from a started write back to policy is through a person, in `effect.settled`.
      const repeatable = stage._tag === "Started" && call.effect !== "write"
      if (stage._tag !== "Proposed" && stage._tag !== "Cleared" && !repeatable) return undefined
      return {
        ...call,
        stage: afterPolicy(call, event.data),
        summary: event.data.summary,
        decisions: call.decisions + 1
      }
    }
    case "approval.requested":
    case "approval.voted":
    case "approval.edited":
    case "approval.decided":
    case "approval.voided":
      return advanceApproval(call, event)
    case "wait.opened":
    case "wait.began":
    case "wait.answered":
    case "wait.reopened":
    case "wait.expired":
      return advanceWait(call, event)
    case "tool.started": {
      if (stage._tag !== "Cleared") return undefined
      const { effect, idempotencyKey, input: normalInput = call.normalInput, takes = call.takes } = event.data
      return {
        ...call,
        stage: { _tag: "Started" },
        effect,
        idempotencyKey,
        normalInput,
        takes,
        attempts: call.attempts + 1
      }
    }
    case "tool.completed":
      if (!mayFinish(call, event.data.result, inDoubt)) return undefined
      return { ...call, stage: { _tag: "Finished", result: asTold(event.data) } }
    case "tool.uncertain": {
      if (stage._tag !== "Started" && !isUnderWay(call)) return undefined
      const { pendingId, reason } = event.data
      return { ...call, stage: { _tag: "Uncertain", pendingId, reason, since: event.occurredAt } }
    }
    case "effect.settled":
      if (stage._tag !== "Uncertain" || stage.pendingId !== event.data.pendingId) return undefined
      if (event.data.resolution !== "done" && event.data.actorId === undefined) return undefined
      return event.data.resolution === "retry"
        ? { ...call, stage: { _tag: "Proposed" }, votes: votesAfterRetry(call, event) }
        : { ...call, stage: { _tag: "Settled" } }
  }
}

/** Trying again does not show what the attempt before did. Only a success, or an answer, does. */
const doubtsAfter = ({ doubts }: State, call: Call, { kind, data, occurredAt }: CallEvent): State["doubts"] => {
  const others = () => doubts.filter(({ callId }) => callId !== call.callId)
  if (kind === "effect.settled")
    return data.resolution === "retry" ? [...others(), uncertainEffectOf(call, occurredAt)] : others()
  if (kind === "policy.decided" && isWriting(call)) return [...others(), uncertainEffectOf(call, occurredAt)]
  return kind === "tool.completed" && data.result.status === "completed" ? others() : doubts
}

export const advanceCall = (state: State, event: CallEvent): Change => {
  const index = state.calls.findLastIndex((call) => call.callId === event.data.callId)
  const call = state.calls[index]
  if (call === undefined) return `there is no open call ${event.data.callId}`
  const next = advance(call, event, isInDoubt(state, call.callId))
  if (next === undefined) return `call ${call.callId} is in stage ${call.stage._tag}`
  const firstStart = event.kind === "tool.started" && call.attempts === 0
  return {
    calls: state.calls.with(index, next),
    doubts: doubtsAfter(state, call, event),
    usage: firstStart ? { ...state.usage, toolCalls: state.usage.toolCalls + 1 } : state.usage
  }
}

/** A person says what became of a write that its run left in doubt. */
export const settleAfterEnd = (state: State, { data }: EventOf<"effect.settled">): Change => {
  const isOpen = uncertainOf(state).some(({ callId, id }) => callId === data.callId && id === data.pendingId)
  if (!isOpen || data.resolution === "retry" || data.actorId === undefined) return "the run has ended"
  return {
    doubts: state.doubts.filter(({ callId }) => callId !== data.callId),
    calls: state.calls.map((call) =>
      call.callId === data.callId && call.stage._tag !== "Finished" ? { ...call, stage: { _tag: "Settled" } } : call
    )
  }
}
