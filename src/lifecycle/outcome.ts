import type { AgentEvent } from "../contract/AgentEvent.js"
import type { Evidence, Head, RunOutcome } from "../contract/RunOutcome.js"
import { undeliveredIn } from "../messages/unread.js"
import { pendingInChildren } from "../teams/fold.js"
import { checkpointIdOf } from "./ids.js"
import { endings } from "./lateAnswers.js"
import { pendingOf, uncertainOf } from "./pending.js"
import type { State } from "./State.js"

/** Every result, every answer by a person, and the event that stopped the run. */
const evidenceOf = (events: ReadonlyArray<AgentEvent>): Array<Evidence> => {
  const evidence: Array<Evidence> = []
  const last = events.findLast(({ kind }) => kind !== "approval.refused")
  for (const event of events) {
    const { kind, sequence } = event
    if (
      kind === "tool.completed" ||
      kind === "tool.uncertain" ||
      kind === "approval.decided" ||
      kind === "approval.edited" ||
      kind === "effect.settled"
    ) {
      evidence.push({ sequence, kind, callId: event.data.callId, tool: event.data.tool })
    } else if (event === last || endings.has(kind)) {
      evidence.push({ sequence, kind })
    }
  }
  return evidence
}

const metadataOf = (state: State, events: ReadonlyArray<AgentEvent>): RunOutcome["providerMetadata"] => {
  const response = events.findLast((event) => event.kind === "model.completed")
  return {
    provider: state.manifest.provider,
    adapterVersion: state.manifest.adapterVersion,
    model: response?.data.model ?? events.findLast((event) => event.kind === "model.started")?.data.model,
    extensions: events.slice(response?.sequence).flatMap((event) => event.extensions ?? [])
  }
}

/** A running run has no outcome. */
export const outcomeOf = (state: State, events: ReadonlyArray<AgentEvent>, head: Head): RunOutcome | undefined => {
  const { phase } = state
  if (phase._tag === "Running") return undefined
  const undelivered = undeliveredIn(state, events)
  const common = {
    runId: state.runId,
    usage: state.usage,
    evidence: evidenceOf(events),
    providerMetadata: metadataOf(state, events),
    uncertain: [
      ...uncertainOf(state),
      ...pendingInChildren(state).filter((entry) => entry.kind === "uncertain_effect")
    ],
    ...(undelivered.length > 0 && { undelivered }),
    head
  }
  switch (phase._tag) {
    case "Paused": {
      const checkpointId = checkpointIdOf(state.started.request, phase.sequence)
      return { status: "waiting_for_approval", pending: pendingOf(state), checkpointId, ...common }
    }
    case "Succeeded":
      return { status: "succeeded", output: phase.output, ...common }
    case "Failed":
      return { status: "failed", error: phase.error, ...common }
    case "Cancelled":
      return { status: "cancelled", reason: phase.reason, ...common }
    case "Limited":
      return { status: "limited", stopReason: phase.stopReason, ...common }
  }
}
