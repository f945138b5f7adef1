import type { AgentEvent } from "../contract/AgentEvent.js"
import type { Change, State } from "../lifecycle/State.js"
import type { GuardVerdict } from "./contract.js"

export const describeStop = ({ subject, guard, reason }: GuardVerdict): string =>
  `${guard ? `The guard ${guard}` : "A guard"} stopped the ${subject}${reason ? `: ${reason}` : ""}`

export const afterGuard = (state: State, said: GuardVerdict): Change => {
  const { subject, messageId } = said
  const passed = said.verdict === "pass"
  if (subject === "answer") return {}
  if (subject === "message") {
    const mark = passed ? { passed } : { stopped: describeStop(said) }
    return {
      undelivered: state.undelivered.map((each) => (each.messageId === messageId ? { ...each, ...mark } : each))
    }
  }
  if (passed) return subject === "task" ? { taskPassed: true } : { unguarded: undefined }
  return {
    mustFail: { _tag: "GuardStopped", subject, message: describeStop(said) },
    ...(subject === "output" && state.unguarded && { lastResponse: { finishReason: "content-filter" } })
  }
}

/**
 * `settle` has no agent, so a settled response is on record before any guard has seen it. This reads its fate from an
 * event that follows it: an owner acts on it only once it has passed, and one that was never looked at counts as stopped.
 */
export const fateOfSettled = ({ kind, data }: AgentEvent): GuardVerdict["verdict"] | undefined => {
  switch (kind) {
    case "guard.decided":
      return data.subject === "output" ? data.verdict : undefined
    case "tool.proposed":
    case "model.started":
    case "message.delivered":
    case "output.rejected":
    case "run.paused":
    case "run.completed":
      return "pass"
    case "run.failed":
    case "run.cancelled":
    case "run.limited":
      return "stop"
    default:
      return undefined
  }
}
