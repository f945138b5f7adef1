import * as Schema from "effect/Schema"
import { Budget } from "./Budget.js"
import { flag } from "./fields.js"
import { Id, RunKey } from "./Identity.js"
import { Json } from "./Json.js"
import { ModelCandidate } from "./ModelCandidate.js"
import { Head } from "./RunOutcome.js"

const reason = Schema.optional(Schema.String.pipe(Schema.maxLength(10_000)))
const CheckpointId = Schema.String.pipe(Schema.maxLength(2_000))
const roles = Schema.optional(Schema.Array(Id))
const answer = { ...RunKey.fields, actorId: Id, roles, pendingId: Id, reason }

/** Refuses a field that it does not have, for where dropping one would approve, delete or list more than was meant. */
export const Exact = <Fields extends Schema.Struct.Fields>(fields: Fields): Schema.Struct<Fields> =>
  Schema.Struct(fields).annotations({ parseOptions: { onExcessProperty: "error" } })

export const DecideRequest = Exact({
  ...answer,
  verdict: Schema.Literal("approve", "reject"),
  /** With "approve": the whole input, with only editable fields changed. */
  input: Schema.optional(Json),
  /** For the record alone. The model is told the `reason` for a rejection, and never this. */
  note: reason
})
export type DecideRequest = typeof DecideRequest.Type

export const QuestionAnswer = Exact({
  ...RunKey.fields,
  actorId: Id,
  roles,
  pendingId: Id,
  output: Json,
  /** The id of the chat message that the answer came as. */
  messageId: Schema.optional(Id)
})
export const CallbackAnswer = Exact({ token: Schema.String, output: Json })
export type AnswerRequest = typeof QuestionAnswer.Type | typeof CallbackAnswer.Type

export const SendRequest = Exact({ ...RunKey.fields, actorId: Id, roles, messageId: Id, text: Schema.NonEmptyString })
export type SendRequest = typeof SendRequest.Type

/** Give `resolution` for an uncertain effect. Give `candidate`, or "failed" or "retry", for a deferred model call. */
export const SettleRequest = Exact({
  ...answer,
  resolution: Schema.optional(Schema.Literal("done", "failed", "retry")),
  /** With "done": the result that the model is given. */
  output: Schema.optional(Json),
  candidate: Schema.optional(Schema.Union(Schema.String, ModelCandidate))
})
export type SettleRequest = typeof SettleRequest.Type

export const ResumeRequest = Schema.Struct({ tenantId: Id, actorId: Id, checkpointId: CheckpointId, migrate: flag })
export type ResumeRequest = typeof ResumeRequest.Type

export const RecoverRequest = Schema.Struct({ ...RunKey.fields, actorId: Id, force: flag, migrate: flag })
export type RecoverRequest = typeof RecoverRequest.Type

export const RetryRequest = Schema.Struct({
  ...RunKey.fields,
  actorId: Id,
  /** In place of the first request's. Like that, it can only tighten the agent's. */
  budget: Schema.optional(Budget)
})
export type RetryRequest = typeof RetryRequest.Type

export const MigrateRequest = Schema.Struct({ ...RunKey.fields, actorId: Id })
export type MigrateRequest = typeof MigrateRequest.Type

export const CancelRequest = Schema.Struct({ ...RunKey.fields, actorId: Schema.optional(Id), reason })
export type CancelRequest = typeof CancelRequest.Type

export const AwaitRequest = Schema.Union(RunKey, Schema.Struct({ tenantId: Id, checkpointId: CheckpointId }))
export type AwaitRequest = typeof AwaitRequest.Type

export const EventsRequest = Schema.Struct({
  ...RunKey.fields,
  /** Only events with a higher sequence number. */
  after: Schema.optional(Schema.Int.pipe(Schema.greaterThanOrEqualTo(-1))),
  /** Go on, through pauses, until the run has ended. */
  follow: flag
})
export type EventsRequest = typeof EventsRequest.Type

export const VerifyRequest = Schema.Struct({
  ...RunKey.fields,
  /** A head from an earlier outcome, kept outside the store. The journal must still pass through it. */
  head: Schema.optional(Head)
})
export type VerifyRequest = typeof VerifyRequest.Type
