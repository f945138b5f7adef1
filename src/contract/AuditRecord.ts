import * as Schema from "effect/Schema"
import { RecordedBudget, StopReason } from "./Budget.js"
import { Count, RunStatus } from "./Identity.js"
import { Json } from "./Json.js"
import { RunFailure } from "./RunFailure.js"
import { Head } from "./RunOutcome.js"
import { ApprovalTerms, EffectClass, PolicyDecision, ToolResult, VoidCause } from "./Tool.js"
import { RunUsage } from "./Usage.js"

const text = Schema.String
const optionalText = Schema.optional(Schema.String)

export const AuditedApproval = Schema.Struct({
  askedAt: text,
  reason: text,
  terms: ApprovalTerms,
  /** Absent while nobody has answered. */
  answer: Schema.optional(
    Schema.Struct({ verdict: Schema.Literal("approve", "reject"), actorId: text, at: text, reason: optionalText })
  ),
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
  decisions: Schema.Array(Schema.Struct({ ...PolicyDecision.fields, at: text })),
  approvals: Schema.Array(AuditedApproval),
  /** Answers that were not taken, such as a requester's approval of their own call. */
  refusals: Schema.Array(Schema.Struct({ answer: text, actorId: text, reason: text, at: text })),
  /** When each attempt started. Empty if the call never ran. */
  attempts: Schema.Array(text),
  idempotencyKey: optionalText,
  /** Answers to an uncertain result. One with no actor came from the tool's `reconcile`. */
  settlements: Schema.Array(
    Schema.Struct({
      resolution: Schema.Literal("done", "failed", "retry"),
      actorId: optionalText,
      at: text,
      reason: optionalText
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
  agent: text,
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
  usage: RunUsage,
  head: Head
})
export type AuditRecord = typeof AuditRecord.Type
