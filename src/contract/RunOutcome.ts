import * as Schema from "effect/Schema"
import { Origins } from "../trust/contract.js"
import { StopReason } from "./Budget.js"
import { Extension } from "./Extension.js"
import { optionalText, optionalTexts, text } from "./fields.js"
import { Count } from "./Identity.js"
import { Json } from "./Json.js"
import { RunFailure } from "./RunFailure.js"
import { ApprovalTerms } from "./Tool.js"
import { RunUsage } from "./Usage.js"

const entry = {
  id: text,
  since: text,
  /** The subagent's run that the entry comes from. Its `callId` is of that run. */
  child: Schema.optional(Schema.Struct({ runId: text, agent: text }))
}
/** `summary` is from the tool's `describe`. */
const call = { ...entry, callId: text, tool: text, input: Json, reason: text, summary: optionalText }

export const PendingApproval = Schema.Struct({
  kind: Schema.Literal("approval"),
  ...call,
  terms: ApprovalTerms,
  /** Who has said yes so far, where several have to. */
  votes: Schema.optional(Schema.Array(Schema.Struct({ actorId: text, at: text }))),
  /** Present where `input` is an approver's edit. */
  edit: Schema.optional(Schema.Struct({ actorId: text, proposed: Json })),
  origins: Schema.optional(Origins)
})
export type PendingApproval = typeof PendingApproval.Type

/** Only the requester can answer it. `reason` says what was wrong with an answer before, or else is the question. */
const Question = Schema.Struct({
  kind: Schema.Literal("question"),
  ...call,
  question: text,
  choices: optionalTexts,
  expiresAt: optionalText
})

const Callback = Schema.Struct({ kind: Schema.Literal("callback"), ...call, expiresAt: optionalText })

/** A write that started and has no known result. */
export const UncertainEffect = Schema.Struct({
  kind: Schema.Literal("uncertain_effect"),
  ...call,
  idempotencyKey: optionalText,
  /** Of its approval. They say who may settle it. */
  terms: Schema.optional(ApprovalTerms)
})
export type UncertainEffect = typeof UncertainEffect.Type

const DeferredModel = Schema.Struct({
  kind: Schema.Literal("deferred_model"),
  ...entry,
  reference: Schema.optional(Json)
})

export const Pending = Schema.Union(PendingApproval, UncertainEffect, Question, Callback, DeferredModel)
/** Where the agent is known, `Call` says which input goes with each `tool`. */
export type Pending<Call extends AnyCall = AnyCall> = AnyCall extends Call
  ? typeof Pending.Type
  : About<Exclude<typeof Pending.Type, typeof DeferredModel.Type>, Call> | typeof DeferredModel.Type

type About<Entry, Call> = Entry extends unknown ? Omit<Entry, keyof AnyCall> & Call : never

export interface AnyCall {
  readonly tool: string
  readonly input: Json
}

/** Points at an event that the outcome rests on. */
export const Evidence = Schema.Struct({
  sequence: Count,
  kind: Schema.String,
  callId: Schema.optional(Schema.String),
  tool: Schema.optional(Schema.String)
})
export type Evidence = typeof Evidence.Type

/** The last entry of a journal. Keep it somewhere else, and a rollback of the store can be shown. */
export const Head = Schema.Struct({ sequence: Count, hash: Schema.String })
export type Head = typeof Head.Type

const common = {
  runId: Schema.String,
  usage: RunUsage,
  evidence: Schema.Array(Evidence),
  providerMetadata: Schema.Struct({
    provider: Schema.String,
    adapterVersion: Schema.String,
    model: Schema.optional(Schema.String),
    /** Those of the last model call and of everything after it. Earlier ones are on their events. */
    extensions: Schema.Array(Extension)
  }),
  uncertain: Schema.Array(UncertainEffect),
  /** Messages from `Harness.send` that the model has not been given. One that a guard `stopped` never will be. */
  undelivered: Schema.optional(Schema.Array(Schema.Struct({ messageId: text, text, stopped: optionalText }))),
  head: Head
}

const Succeeded = Schema.Struct({ status: Schema.Literal("succeeded"), ...common, output: Json })

const Unsucceeded = Schema.Union(
  Schema.Struct({
    status: Schema.Literal("waiting_for_approval"),
    ...common,
    /** Empty once everything is answered and the run only waits to be resumed. */
    pending: Schema.Array(Pending),
    checkpointId: Schema.String
  }),
  Schema.Struct({ status: Schema.Literal("failed"), ...common, error: RunFailure }),
  Schema.Struct({ status: Schema.Literal("cancelled"), ...common, reason: Schema.optional(Schema.String) }),
  Schema.Struct({ status: Schema.Literal("limited"), ...common, stopReason: StopReason })
)

/** As a Schema, the output is in its JSON form. The harness gives it decoded by the agent's Schema. */
export const RunOutcome = Schema.Union(Succeeded, ...Unsucceeded.members)
export type RunOutcome<Output = Json, Call extends AnyCall = AnyCall> =
  | (Omit<typeof Succeeded.Type, "output"> & { readonly output: Output })
  | (Omit<Waiting, "pending"> & { readonly pending: ReadonlyArray<Pending<Call>> })
  | Exclude<typeof Unsucceeded.Type, Waiting>

type Waiting = Extract<typeof Unsucceeded.Type, { readonly status: "waiting_for_approval" }>
