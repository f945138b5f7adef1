import * as Schema from "effect/Schema"
import { answerToAsk, approvalEvents } from "../approvals/contract.js"
import { Compaction } from "../compaction/contract.js"
import { GuardVerdict } from "../guards/contract.js"
import { messageEvents } from "../messages/contract.js"
import { Counter, Taken } from "../quotas/contract.js"
import { Parent, teamEvents } from "../teams/contract.js"
import { Origins } from "../trust/contract.js"
import { waitEvents } from "../waits/contract.js"
import { RecordedBudget, StopReason } from "./Budget.js"
import { CapabilityManifest } from "./Capability.js"
import { event } from "./event.js"
import { call, flag, optionalText, optionalTexts, text } from "./fields.js"
import { HistoryCut } from "./HistoryCut.js"
import { Count } from "./Identity.js"
import { Json } from "./Json.js"
import { FinishReason, Message, OutputPart } from "./Message.js"
import { ModelFailure } from "./ModelError.js"
import { RunFailure } from "./RunFailure.js"
import { Head } from "./RunOutcome.js"
import { RunRequest } from "./RunRequest.js"
import { ApprovalTerms, EffectClass, PolicyDecision, ToolResult, ToolSpec, VoidCause } from "./Tool.js"
import { Billing, TokenUsage } from "./Usage.js"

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

const origins = Schema.optional(Origins)
const takes = Schema.optional(Schema.Array(Taken))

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
    parent: Schema.optional(Parent),
    /** The agent that has the run from the start, after a handoff in the run before. The instructions and tools are its. */
    handedTo: optionalText,
    /** Set where the harness that started it redacts text. */
    redacted: flag,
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
  event("history.compacted", Compaction.fields),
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
    estimate: Schema.Struct({ inputTokens: Count, costUsd, maxCostUsd: costUsd }),
    /** The counters of model cost on which that most is reserved. */
    quotas: Schema.optional(Schema.Array(Counter)),
    /** For how many milliseconds it waited for room on them. That is not charged to the run. */
    waited: Schema.optional(Count)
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
    /** Present if it was attempted. */
    idempotencyKey: optionalText,
    /** What ran, or what an approver had made of the proposal. */
    input: Schema.optional(Json),
    editedBy: optionalText,
    takes,
    result: Schema.optional(ToolResult)
  }),
  event("policy.decided", { ...call, ...PolicyDecision.fields, summary: optionalText, origins }),
  event("approval.requested", {
    ...call,
    pendingId: text,
    /** Normalised by the tool's schema. This is what runs. */
    input: Json,
    reason: text,
    terms: ApprovalTerms,
    toolDigest: text,
    summary: optionalText,
    /** Of the decoded input that the summary was made from. */
    valueDigest: optionalText,
    origins,
    /** What a yes allows besides the call itself, such as `quota:<name>` to exceed one. */
    covers: optionalTexts
  }),
  event("approval.decided", { ...answerToAsk, verdict: Schema.Literal("approve", "reject") }),
  event("approval.refused", {
    ...call,
    pendingId: text,
    /** What they tried: a verdict, or what they said of an uncertain write. */
    answer: Schema.Literal("approve", "reject", "done", "failed", "retry", "answer"),
    actorId: text,
    roles: optionalTexts,
    reason: Schema.Literal(
      "self_approval",
      "missing_role",
      "expired",
      "already_decided",
      "run_ended",
      "not_editable",
      "not_requester"
    )
  }),
  event("approval.voided", { ...call, pendingId: text, cause: VoidCause }),
  event("tool.started", {
    ...call,
    effect: EffectClass,
    idempotencyKey: optionalText,
    /** The normalised input, where it differs from the proposal and no approval holds it. */
    input: Schema.optional(Json),
    takes
  }),
  /** `edited` is the input that ran, where an approver changed it. */
  event("tool.completed", { ...call, result: ToolResult, edited: Schema.optional(Json) }),
  event("tool.uncertain", { ...call, pendingId: text, reason: text }),
  event("effect.settled", {
    ...call,
    pendingId: text,
    resolution: Schema.Literal("done", "failed", "retry"),
    /** Absent when the tool's `reconcile` answered. */
    actorId: optionalText,
    roles: optionalTexts,
    reason: optionalText
  }),
  ...approvalEvents,
  ...waitEvents,
  ...teamEvents,
  ...messageEvents,
  event("guard.decided", GuardVerdict.fields),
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
