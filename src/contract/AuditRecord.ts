import * as Schema from "effect/Schema"
import { GuardVerdict } from "../guards/contract.js"
import { Taken } from "../quotas/contract.js"
import { ChildWrite } from "../teams/contract.js"
import { Origins } from "../trust/contract.js"
import { RecordedBudget, StopReason } from "./Budget.js"
import { optionalText, text } from "./fields.js"
import { Count, RunStatus } from "./Identity.js"
import { Json } from "./Json.js"
import { RunFailure } from "./RunFailure.js"
import { Head } from "./RunOutcome.js"
import { ApprovalTerms, EffectClass, PolicyDecision, ToolResult, VoidCause } from "./Tool.js"
import { RunUsage } from "./Usage.js"

const byPerson = { actorId: text, at: text, reason: optionalText, note: optionalText }

export const AuditedApproval = Schema.Struct({
  pendingId: text,
  askedAt: text,
  reason: text,
  terms: ApprovalTerms,
  origins: Schema.optional(Origins),
  /** Each yes, where several were needed. */
  votes: Schema.optional(Schema.Array(Schema.Struct(byPerson))),
  /** The input that an approver said yes to instead. */
  edit: Schema.optional(Schema.Struct({ ...byPerson, input: Json })),
  /** Absent while nobody has answered. */
  answer: Schema.optional(Schema.Struct({ verdict: Schema.Literal("approve", "reject"), ...byPerson })),
  voided: Schema.optional(VoidCause)
})
export type AuditedApproval = typeof AuditedApproval.Type

export const AuditedCall = Schema.Struct({
  callId: text,
  tool: text,
  /** Absent for a tool that the agent does not have. */
  effect: Schema.optional(EffectClass),
  /** Whether the provider ran it, and not the harness. */
  native: Schema.Boolean,
  /** Set where the run that this one continues had already asked about it, attempted it or finished it. */
  inherited: Schema.optional(Schema.Boolean),
  proposedAt: text,
  /** As the model proposed it, or normalised once it has been put to an approver or has started a change. */
  input: Json,
  /** What the model proposed, where an approver has edited it. */
  proposed: Schema.optional(Json),
  /** From the tool's `describe`. */
  summary: optionalText,
  decisions: Schema.Array(Schema.Struct({ ...PolicyDecision.fields, origins: Schema.optional(Origins), at: text })),
  approvals: Schema.Array(AuditedApproval),
  /** Answers that were not taken, such as a requester's approval of their own call. */
  refusals: Schema.Array(Schema.Struct({ answer: text, actorId: text, reason: text, at: text })),
  /** When each attempt started. Empty if the call never ran. */
  attempts: Schema.Array(text),
  idempotencyKey: optionalText,
  /** Answers to an uncertain result. One with no actor came from the tool's `reconcile`. */
  settlements: Schema.Array(
    Schema.Struct({
      pendingId: text,
      resolution: Schema.Literal("done", "failed", "retry"),
      actorId: optionalText,
      at: text,
      reason: optionalText
    })
  ),
  /** What it took of quotas. A call that had no effect has given that back. */
  takes: Schema.optional(Schema.Array(Taken)),
  /** Of a question or a callback. One that was `refused` did not fit. */
  answers: Schema.optional(
    Schema.Array(Schema.Struct({ output: Json, actorId: optionalText, at: text, refused: optionalText }))
  ),
  /** The subagent's run, which has a record of its own. The rest is there once it has ended. */
  child: Schema.optional(
    Schema.Struct({
      runId: text,
      agent: text,
      budget: RecordedBudget,
      status: Schema.optional(RunStatus),
      head: Schema.optional(Head),
      usage: Schema.optional(RunUsage),
      writes: Schema.optional(Schema.Array(ChildWrite))
    })
  ),
  /** Absent while the call is open. */
  result: Schema.optional(ToolResult)
})
export type AuditedCall = typeof AuditedCall.Type

/** What one model of one provider was used for. */
export const AuditedModel = Schema.Struct({
  provider: text,
  model: optionalText,
  steps: Count,
  inputTokens: Count,
  outputTokens: Count,
  /** Absent when no price was known. */
  costUsd: Schema.optional(Schema.Number)
})
export type AuditedModel = typeof AuditedModel.Type

/** A run as a business record. It is derived from the verified journal, and never stored. */
export const AuditRecord = Schema.Struct({
  version: Schema.Literal(1),
  tenantId: text,
  runId: text,
  sessionId: optionalText,
  /** The run that failed or was limited, and that this one goes on from. */
  continues: Schema.optional(Schema.Struct({ runId: text, head: Head })),
  /** The call that a subagent's run is for. */
  parent: Schema.optional(Schema.Struct({ runId: text, callId: text, rootId: text })),
  agent: text,
  handoffs: Schema.optional(Schema.Array(Schema.Struct({ from: text, to: text, at: text }))),
  requester: Schema.Struct({ actorId: text, roles: Schema.Array(text) }),
  task: text,
  metadata: Schema.optional(Schema.Record({ key: text, value: text })),
  budget: RecordedBudget,
  startedAt: text,
  updatedAt: text,
  status: RunStatus,
  output: Schema.optional(Json),
  error: Schema.optional(RunFailure),
  stopReason: Schema.optional(StopReason),
  calls: Schema.Array(AuditedCall),
  /** What the requester sent in mid-run. */
  messages: Schema.optional(
    Schema.Array(Schema.Struct({ messageId: text, text, at: text, deliveredAt: optionalText }))
  ),
  guards: Schema.optional(Schema.Array(Schema.Struct({ ...GuardVerdict.fields, at: text }))),
  /** What was done to the run as a whole, and by whom. */
  interventions: Schema.Array(
    Schema.Struct({
      action: Schema.Literal("resumed", "recovered", "migrated", "retried", "answered_model_call", "cancelled"),
      actorId: optionalText,
      at: text,
      detail: optionalText
    })
  ),
  /** The provider that the run is on now. */
  provider: text,
  models: Schema.Array(AuditedModel),
  /** It includes its children's, which `models` does not. */
  usage: RunUsage,
  head: Head
})
export type AuditRecord = typeof AuditRecord.Type
