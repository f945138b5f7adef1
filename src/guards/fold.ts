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
