import type { AgentEvent, EventOf } from "../contract/AgentEvent.js"
import type { AuditedApproval, AuditedCall, AuditedModel, AuditRecord } from "../contract/AuditRecord.js"
import type { Head } from "../contract/RunOutcome.js"
import type { CallEvent } from "./calls.js"
import { type State, statusOf } from "./State.js"

const proposed = ({ data, occurredAt }: EventOf<"tool.proposed">): AuditedCall => ({
  callId: data.callId,
  tool: data.tool,
  effect: data.effect,
  native: data.native === true,
  proposedAt: occurredAt,
  input: data.input,
  decisions: [],
  approvals: [],
  refusals: [],
  attempts: [],
  settlements: []
})

const withLastApproval = ({ approvals }: AuditedCall, change: Partial<AuditedApproval>): Partial<AuditedCall> => ({
  approvals: approvals.map((approval) => (approval === approvals.at(-1) ? { ...approval, ...change } : approval))
})

const changeTo = (
  call: AuditedCall,
  { kind, data, occurredAt: at }: CallEvent | EventOf<"approval.refused">
): Partial<AuditedCall> => {
  switch (kind) {
    case "policy.decided":
      return { decisions: [...call.decisions, { verdict: data.verdict, rule: data.rule, reason: data.reason, at }] }
    case "approval.requested":
      return {
        input: data.input,
        approvals: [...call.approvals, { askedAt: at, reason: data.reason, terms: data.terms }]
      }
    case "approval.decided":
      return withLastApproval(call, {
        answer: { verdict: data.verdict, actorId: data.actorId, at, reason: data.reason }
      })
    case "tool.inherited":
      return {
        inherited: true,
        input: data.input ?? call.input,
        idempotencyKey: data.idempotencyKey,
        result: data.result
      }
    case "approval.refused":
      return { refusals: [...call.refusals, { answer: data.answer, actorId: data.actorId, reason: data.reason, at }] }
    case "approval.voided":
      return withLastApproval(call, { voided: data.cause })
    case "tool.started":
      return {
        effect: data.effect,
        input: data.input ?? call.input,
        idempotencyKey: data.idempotencyKey,
        attempts: [...call.attempts, at],
        result: undefined
      }
    case "tool.completed":
      return { result: data.result }
    case "tool.uncertain":
      return { result: { status: "uncertain", reason: data.reason } }
    case "effect.settled": {
      const { resolution, actorId, reason } = data
      const settlements = [...call.settlements, { resolution, actorId, at, reason }]
      if (resolution === "retry") return { settlements }
      // A call that the run had moved on from gets no event with its result.
      const result =
        resolution === "done"
          ? ({ status: "completed", output: null } as const)
          : ({ status: "failed", reason: reason ?? "it had no effect" } as const)
      return { settlements, result }
    }
  }
}

const isAboutCall = (event: AgentEvent): event is CallEvent | EventOf<"tool.proposed" | "approval.refused"> =>
  "callId" in event.data

export const callsIn = (events: ReadonlyArray<AgentEvent>): Array<AuditedCall> => {
  const calls = new Map<string, AuditedCall>()
  for (const event of events.filter(isAboutCall)) {
    const call = calls.get(event.data.callId)
    if (event.kind === "tool.proposed") calls.set(event.data.callId, proposed(event))
    else if (call) calls.set(call.callId, { ...call, ...changeTo(call, event) })
  }
  return [...calls.values()]
}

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
      return [{ action: "migrated", at, detail: `from ${data.from} to ${data.manifest.provider}` }]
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

export const auditRecordOf = (state: State, events: ReadonlyArray<AgentEvent>, head: Head): AuditRecord => {
  const { phase, started } = state
  const { tenantId, runId, sessionId, actorId, roles = [], task, metadata } = started.request
  return {
    version: 1,
    tenantId,
    runId,
    sessionId,
    continues: started.continues && { runId: started.continues.runId, head: started.continues.head },
    agent: started.agent,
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
    interventions: events.flatMap(interventionsIn),
    provider: state.manifest.provider,
    models: modelsIn(events),
    usage: state.usage,
    head
  }
}
