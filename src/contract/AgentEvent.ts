import * as Schema from "effect/Schema"
import { RecordedBudget, StopReason } from "./Budget.js"
import { CapabilityManifest } from "./Capability.js"
import { HistoryCut } from "./HistoryCut.js"
import { Count } from "./Identity.js"
import { Json } from "./Json.js"
import { Extensions, FinishReason, Message, OutputPart } from "./Message.js"
import { ModelFailure } from "./ModelError.js"
import { RunFailure } from "./RunFailure.js"
import { Head } from "./RunOutcome.js"
import { RunRequest } from "./RunRequest.js"
import { ApprovalTerms, EffectClass, PolicyDecision, ToolResult, ToolSpec, VoidCause } from "./Tool.js"
import { Billing, TokenUsage } from "./Usage.js"

const event = <Kind extends string, Fields extends Schema.Struct.Fields>(kind: Kind, data: Fields) =>
  Schema.Struct({
    runId: Schema.String,
    sequence: Count,
    kind: Schema.Literal(kind),
    /** ISO 8601, from the Clock. */
    occurredAt: Schema.String,
    data: Schema.Struct(data),
    extensions: Extensions
  })

const text = Schema.String
const optionalText = Schema.optional(Schema.String)
const flag = Schema.optional(Schema.Boolean)
const costUsd = Schema.optional(Schema.Number)
/** Who answered a deferred model call. */
const settledBy = optionalText
const reference = Schema.optional(Json)

/** What the model is given from here on, where the agent has changed. */
const definition = Schema.optional(
  Schema.Struct({ instructions: optionalText, tools: Schema.optional(Schema.Array(ToolSpec)) })
)
/** `costPartial` is set where a hosted tool had no price. */
const charge = { estimated: flag, billing: Schema.optional(Billing), costUsd, costPartial: flag, settledBy }

/** `callId` is the harness's own, and is unique within the run. */
const call = { callId: text, tool: text }

export const RecordedRequest = Schema.Struct({ ...RunRequest.fields, budget: Schema.optional(RecordedBudget) })
export type RecordedRequest = typeof RecordedRequest.Type

/** What a successor takes over from the run that failed or was limited. */
const Continuation = Schema.Struct({
  runId: text,
  head: Head,
  /** Who asked for it to go on. */
  actorId: text,
  /** The conversation after the task. Where it ends in open calls, they follow as events. */
  transcript: Schema.Array(Message),
  /** A digest of the tool and input of each write that took effect, or may have. */
  writes: Schema.Array(text)
})

/** The span of the request that asked for a run. */
export const Trace = Schema.Struct({ traceId: text, spanId: text, sampled: Schema.Boolean })
export type Trace = typeof Trace.Type

/** One entry of a run's journal. */
export const AgentEvent = Schema.Union(
  event("run.started", {
    request: RecordedRequest,
    agent: text,
    instructions: text,
    tools: Schema.Array(ToolSpec),
    budget: RecordedBudget,
    manifest: CapabilityManifest,
    continues: Schema.optional(Continuation),
    /** Set where the run has to wait its turn. Its first owner then takes it with `run.resumed`. */
    queued: Schema.optional(Schema.Struct({ trace: Schema.optional(Trace) }))
  }),
  /** Follows the end of a run whose uncertain writes now wait in its successor. */
  event("run.continued", { successor: text, actorId: text }),
  event("run.resumed", { actorId: text, definition }),
  event("run.recovered", { actorId: optionalText, forced: Schema.Boolean, definition }),
  event("run.migrated", {
    /** Who moved the run while it had no owner. */
    actorId: optionalText,
    from: text,
    manifest: CapabilityManifest,
    /** Native state that stays in the journal and is not sent on: by extension schema, or "reasoning". */
    dropped: Schema.Array(Schema.Struct({ what: text, count: Count }))
  }),
  event("history.cut", HistoryCut.fields),
  event("model.started", {
    step: Count,
    model: optionalText,
    origin: optionalText,
    vendor: optionalText,
    serviceTier: optionalText,
    nested: flag,
    maxOutputTokens: Schema.optional(Count),
    /** The budget that lowered the cap, if one did. */
    cappedBy: Schema.optional(StopReason),
    /** What the call is charged if it is never answered, and under a cost cap the most that it may cost. */
    estimate: Schema.Struct({ inputTokens: Count, costUsd, maxCostUsd: costUsd })
  }),
  event("model.completed", {
    step: Count,
    output: Schema.Array(OutputPart),
    finishReason: FinishReason,
    model: optionalText,
    usage: TokenUsage,
    ...charge
  }),
  event("model.failed", {
    step: Count,
    error: ModelFailure,
    usage: Schema.optional(TokenUsage),
    ...charge
  }),
  event("model.deferred", { step: Count, pendingId: text, reference }),
  event("tool.proposed", {
    ...call,
    providerCallId: text,
    input: Json,
    /** Absent for a tool that the agent does not have. */
    effect: Schema.optional(EffectClass),
    native: flag,
    nested: flag
  }),
  /** What the run before this one had made of a call. */
  event("tool.inherited", {
    ...call,
    /** Of its approval, which bound that run alone. */
    terms: Schema.optional(ApprovalTerms),
    /** Present, with the input that ran, if it was attempted. */
    idempotencyKey: optionalText,
    input: Schema.optional(Json),
    result: Schema.optional(ToolResult)
  }),
  event("policy.decided", { ...call, ...PolicyDecision.fields }),
  event("approval.requested", {
    ...call,
    pendingId: text,
    /** Normalised by the tool's schema. This is what runs. */
    input: Json,
    reason: text,
    terms: ApprovalTerms,
    toolDigest: text
  }),
  event("approval.decided", {
    ...call,
    pendingId: text,
    verdict: Schema.Literal("approve", "reject"),
    actorId: text,
    roles: Schema.optional(Schema.Array(text)),
    reason: optionalText
  }),
  event("approval.refused", {
    ...call,
    pendingId: text,
    /** What they tried: a verdict, or what they said of an uncertain write. */
    answer: Schema.Literal("approve", "reject", "done", "failed", "retry"),
    actorId: text,
    roles: Schema.optional(Schema.Array(text)),
    reason: Schema.Literal("self_approval", "missing_role", "expired", "already_decided", "run_ended")
  }),
  event("approval.voided", { ...call, pendingId: text, cause: VoidCause }),
  event("tool.started", {
    ...call,
    effect: EffectClass,
    idempotencyKey: optionalText,
    /** The normalised input, where it differs from the proposal and no approval holds it. */
    input: Schema.optional(Json)
  }),
  event("tool.completed", { ...call, result: ToolResult }),
  event("tool.uncertain", { ...call, pendingId: text, reason: text }),
  event("effect.settled", {
    ...call,
    pendingId: text,
    resolution: Schema.Literal("done", "failed", "retry"),
    /** Absent when the tool's `reconcile` answered. */
    actorId: optionalText,
    reason: optionalText
  }),
  event("output.rejected", { reason: text }),
  event("provider.noted", {}),
  event("cancel.requested", { actorId: optionalText, reason: optionalText }),
  event("run.paused", { reference }),
  event("run.completed", { output: Json, reference }),
  event("run.failed", { error: RunFailure }),
  event("run.cancelled", { actorId: optionalText, reason: optionalText }),
  event("run.limited", { stopReason: StopReason })
)
export type AgentEvent = typeof AgentEvent.Type

export type EventKind = AgentEvent["kind"]
export type EventOf<Kind extends EventKind> = Extract<AgentEvent, { readonly kind: Kind }>
export type DataOf<Kind extends EventKind> = EventOf<Kind>["data"]

/** An event before it has a place and a time. */
export type Draft<Kind extends EventKind = EventKind> = {
  [K in Kind]: Pick<EventOf<K>, "kind" | "data" | "extensions">
}[Kind]
