import type { AgentEvent } from "../contract/AgentEvent.js"
import type { AuditedModel, AuditRecord } from "../contract/AuditRecord.js"
import type { Head } from "../contract/RunOutcome.js"
import { withoutUnread } from "../messages/unread.js"
import { callsIn } from "./auditedCalls.js"
import { type State, statusOf } from "./State.js"

const interventionsIn = ({ kind, data, occurredAt: at }: AgentEvent): AuditRecord["interventions"] => {
  switch (kind) {
    case "run.started":
      return data.continues
        ? [{ action: "retried", actorId: data.continues.actorId, at, detail: `from ${data.continues.runId}` }]
        : []
    case "run.continued":
      return [{ action: "retried", actorId: data.actorId, at, detail: `as ${data.successor}` }]
    case "run.resumed":
      return [{ action: "resumed", actorId: data.actorId, at }]
    case "run.recovered":
      return [{ action: "recovered", actorId: data.actorId, at, detail: data.forced ? "forced" : undefined }]
    case "run.migrated":
      return [
        { action: "migrated", actorId: data.actorId, at, detail: `from ${data.from} to ${data.manifest.provider}` }
      ]
    case "model.completed":
    case "model.failed":
      return data.settledBy === undefined ? [] : [{ action: "answered_model_call", actorId: data.settledBy, at }]
    case "run.cancelled":
      return [{ action: "cancelled", actorId: data.actorId, at, detail: data.reason }]
    default:
      return []
  }
}

type Tally = { -readonly [Field in keyof AuditedModel]: AuditedModel[Field] }

const modelsIn = (events: ReadonlyArray<AgentEvent>): Array<AuditedModel> => {
  const tallies: Array<Tally> = []
  const byStep = new Map<number, Tally>()
  let runsOn = ""
  for (const { kind, data } of events) {
    if (kind === "run.started" || kind === "run.migrated") runsOn = data.manifest.provider
    if (kind === "model.started") {
      const { origin: provider = runsOn, model } = data
      const known = tallies.find((tally) => tally.provider === provider && tally.model === model)
      const tally = known ?? { provider, model, steps: 0, inputTokens: 0, outputTokens: 0, costUsd: 0 }
      if (known === undefined) tallies.push(tally)
      tally.steps++
      byStep.set(data.step, tally)
    }
    if (kind !== "model.completed" && kind !== "model.failed") continue
    const tally = byStep.get(data.step)
    if (tally === undefined || data.usage === undefined) continue
    tally.inputTokens += data.usage.inputTokens
    tally.outputTokens += data.usage.outputTokens
    tally.costUsd = tally.costUsd === undefined || data.costUsd === undefined ? undefined : tally.costUsd + data.costUsd
  }
  return tallies
}

const unlessEmpty = <A>(list: ReadonlyArray<A>): ReadonlyArray<A> | undefined => (list.length > 0 ? list : undefined)

const messagesIn = (events: ReadonlyArray<AgentEvent>): AuditRecord["messages"] => {
  const messages = new Map<string, NonNullable<AuditRecord["messages"]>[number]>()
  for (const { kind, data, occurredAt: at } of withoutUnread(events)) {
    if (kind === "message.received") messages.set(data.messageId, { messageId: data.messageId, text: data.text, at })
    const delivered = kind === "message.delivered" && messages.get(data.messageId)
    if (delivered) messages.set(delivered.messageId, { ...delivered, deliveredAt: at })
  }
  return unlessEmpty([...messages.values()])
}

export const auditRecordOf = (state: State, events: ReadonlyArray<AgentEvent>, head: Head): AuditRecord => {
  const { phase, started } = state
  const { parent } = started
  const { tenantId, runId, sessionId, actorId, roles = [], task, metadata } = started.request
  return {
    version: 1,
    tenantId,
    runId,
    sessionId,
    continues: started.continues && { runId: started.continues.runId, head: started.continues.head },
    parent: parent && { runId: parent.runId, callId: parent.callId, rootId: parent.rootId },
    agent: started.agent,
    handoffs: unlessEmpty(
      events.flatMap(({ kind, data, occurredAt: at }) =>
        kind === "agent.changed" ? { from: data.from, to: data.to, at } : []
      )
    ),
    requester: { actorId, roles },
    task,
    metadata,
    budget: started.budget,
    startedAt: events[0]?.occurredAt ?? "",
    updatedAt: events.at(-1)?.occurredAt ?? "",
    status: statusOf(state),
    output: phase._tag === "Succeeded" ? phase.output : undefined,
    error: phase._tag === "Failed" ? phase.error : undefined,
    stopReason: phase._tag === "Limited" ? phase.stopReason : undefined,
    calls: callsIn(events),
    messages: messagesIn(events),
    guards: unlessEmpty(
      events.flatMap(({ kind, data, occurredAt: at }) => (kind === "guard.decided" ? { ...data, at } : []))
    ),
    interventions: events.flatMap(interventionsIn),
    provider: state.manifest.provider,
    models: modelsIn(events),
    usage: state.usage,
    head
  }
}
