import type { Agent } from "../agent/Agent.js"
import type { DataOf } from "../contract/AgentEvent.js"
import { expiryOf, pendingOf } from "../lifecycle/pending.js"
import { overLimit } from "./Activation.js"
import { effectOf, markUncertain, stageEnding, toolFor } from "./calls.js"
import type { Journal } from "./journal/Journal.js"

export const closeExpired = (journal: Journal): void => {
  for (const entry of pendingOf(journal.state)) {
    if (entry.kind !== "approval" || expiryOf(entry) > journal.now()) continue
    const { callId, tool, id: pendingId } = entry
    journal.stage({ kind: "approval.voided", data: { callId, tool, pendingId, cause: "expired" } })
  }
}

const fruitlessRecoveries = ({ events }: Journal): number => {
  const progress = events.findLastIndex(
    ({ kind }) => kind === "model.completed" || kind === "tool.completed" || kind === "run.paused"
  )
  return events.slice(progress + 1).filter(({ kind }) => kind === "run.recovered").length
}

/** Stages the takeover of an abandoned run, and says whether it is to be driven on. */
export const stageRecovery = <R>(
  agent: Agent<unknown, R>,
  journal: Journal,
  data: DataOf<"run.recovered">
): boolean => {
  const { limits } = journal.env
  const hopeless = !data.forced && fruitlessRecoveries(journal) >= limits.maxRecoveries
  journal.stage({ kind: "run.recovered", data })
  if (hopeless) {
    stageEnding(journal, overLimit(limits, "maxRecoveries", "Every owner of the run stopped at the same step").ending)
    return false
  }
  for (const call of journal.state.calls) {
    const effect = effectOf(agent, call)
    const repeatable = effect === "read" || (effect === "idempotent" && toolFor(agent, call) !== undefined)
    if (call.stage._tag === "Started" && !repeatable) {
      markUncertain(journal, call, "its owner stopped before recording a result")
    }
  }
  closeExpired(journal)
  return true
}
