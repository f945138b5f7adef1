import * as Struct from "effect/Struct"
import type { Principal } from "../../app/Authenticator.js"
import type { AgentEvent } from "../../contract/AgentEvent.js"
import type { RunOutcome } from "../../contract/RunOutcome.js"
import type { RunSnapshot, RunSummary } from "../../contract/RunView.js"
import { transcriptOf } from "../../lifecycle/transcript.js"
import { pendingForUser, uncertainForUser } from "./userPending.js"
import { failureForUser, makeUserView, requestForUser, usageForUser } from "./userView.js"

export const summaryForUser = (run: RunSummary): RunSummary => {
  const shown = ["tenantId", "runId", "agent", "actorId", "sessionId", "task", "status", "queued", "writes"] as const
  return Struct.pick(run, ...shown, "pendingCount", "createdAt", "updatedAt")
}

const outcomeForUser = (user: Principal, outcome: RunOutcome): RunOutcome => {
  const common = {
    runId: outcome.runId,
    usage: usageForUser(outcome.usage),
    evidence: [],
    providerMetadata: { provider: "hidden", adapterVersion: "", extensions: [] },
    uncertain: outcome.uncertain.map(uncertainForUser),
    undelivered: outcome.undelivered?.map(({ messageId, text }) => ({ messageId, text })),
    head: outcome.head
  }
  const { status } = outcome
  switch (status) {
    case "succeeded":
      return { ...common, status, output: outcome.output }
    case "waiting_for_approval":
      return {
        ...common,
        status,
        pending: outcome.pending.map((entry) => pendingForUser(user, entry)),
        checkpointId: outcome.checkpointId
      }
    case "failed":
      return { ...common, status, error: failureForUser(outcome.error) }
    case "limited":
      return { ...common, status, stopReason: outcome.stopReason }
    case "cancelled":
      return { ...common, status }
  }
}

export const snapshotForUser = (user: Principal, run: RunSnapshot, events: ReadonlyArray<AgentEvent>): RunSnapshot => ({
  ...summaryForUser(run),
  request: requestForUser(run.request),
  provider: "hidden",
  budget: {},
  usage: usageForUser(run.usage),
  pending: run.pending.map((entry) => pendingForUser(user, entry)),
  transcript: transcriptOf(events.slice(0, run.head.sequence + 1).flatMap(makeUserView(user))),
  head: run.head,
  outcome: run.outcome && outcomeForUser(user, run.outcome)
})
