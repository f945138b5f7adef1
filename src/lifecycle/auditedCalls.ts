import type { AgentEvent, EventOf } from "../contract/AgentEvent.js"
import type { AuditedApproval, AuditedCall } from "../contract/AuditRecord.js"
import { withAnswer, withRefusal } from "../waits/audited.js"

type AboutCall = Extract<AgentEvent, { readonly data: { readonly callId: string } }>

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

const byPerson = (
  { actorId, reason, note }: EventOf<"approval.voted">["data"],
  at: string
): NonNullable<AuditedApproval["votes"]>[number] => ({ actorId, at, reason, note })

const changeTo = (
  call: AuditedCall,
  { kind, data, occurredAt: at }: Exclude<AboutCall, EventOf<"tool.proposed">>
): Partial<AuditedCall> => {
  switch (kind) {
    case "policy.decided": {
      const { verdict, rule, reason, origins, summary } = data
      return { summary, decisions: [...call.decisions, { verdict, rule, reason, origins, at }] }
    }
    case "approval.requested": {
      const { pendingId, input, reason, terms, origins, summary } = data
      return { input, summary, approvals: [...call.approvals, { pendingId, askedAt: at, reason, terms, origins }] }
    }
    case "approval.voted":
      return withLastApproval(call, { votes: [...(call.approvals.at(-1)?.votes ?? []), byPerson(data, at)] })
    case "approval.edited": {
      const { input } = data
      const edit = { ...byPerson(data, at), input }
      return { ...withLastApproval(call, { edit }), input, proposed: call.proposed ?? call.input, summary: undefined }
    }
    case "approval.decided":
      return withLastApproval(call, { answer: { verdict: data.verdict, ...byPerson(data, at) } })
    case "wait.answered":
      return { answers: withAnswer(call.answers, { output: data.output, actorId: data.actorId, at }) }
    case "wait.reopened":
      return { answers: withRefusal(call.answers, data.reason) }
    case "child.reserved":
      return { child: { runId: data.runId, agent: data.agent, budget: data.budget } }
    case "child.ended": {
      const { status, head, usage, writes } = data
      return { child: call.child && { ...call.child, status, head, usage, writes } }
    }
    case "wait.opened":
    case "wait.began":
    case "wait.expired":
    case "child.started":
    case "child.waiting":
      return {}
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
        takes: data.takes ?? call.takes,
        result: undefined
      }
    case "tool.completed":
      return { result: data.result }
    case "tool.uncertain":
      return { result: { status: "uncertain", reason: data.reason } }
    case "effect.settled": {
      const { pendingId, resolution, actorId, reason } = data
      const settlements = [...call.settlements, { pendingId, resolution, actorId, at, reason }]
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

const isAboutCall = (event: AgentEvent): event is AboutCall => "callId" in event.data

export const callsIn = (events: ReadonlyArray<AgentEvent>): Array<AuditedCall> => {
  const calls = new Map<string, AuditedCall>()
  for (const event of events.filter(isAboutCall)) {
    const call = calls.get(event.data.callId)
    if (event.kind === "tool.proposed") calls.set(event.data.callId, proposed(event))
    else if (call) calls.set(call.callId, { ...call, ...changeTo(call, event) })
  }
  return [...calls.values()]
}
