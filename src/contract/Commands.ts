import * as Schema from "effect/Schema"
import { Budget } from "./Budget.js"
import { Id, RunKey, RunStatus } from "./Identity.js"
import { Json } from "./Json.js"
import { ModelCandidate } from "./ModelCandidate.js"
import { Head } from "./RunOutcome.js"

const reason = Schema.optional(Schema.String.pipe(Schema.maxLength(10_000)))
const flag = Schema.optional(Schema.Boolean)
const CheckpointId = Schema.String.pipe(Schema.maxLength(2_000))
const roles = Schema.optional(Schema.Array(Id))
const answer = { ...RunKey.fields, actorId: Id, roles, pendingId: Id, reason }

/** Refuses a field that it does not have, for where dropping one would approve, delete or list more than was meant. */
export const Exact = <Fields extends Schema.Struct.Fields>(fields: Fields): Schema.Struct<Fields> =>
  Schema.Struct(fields).annotations({ parseOptions: { onExcessProperty: "error" } })

export const DecideRequest = Exact({ ...answer, verdict: Schema.Literal("approve", "reject") })
export type DecideRequest = typeof DecideRequest.Type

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

export const PageRequest = Exact({
  tenantId: Id,
  /** 50 when absent. */
  limit: Schema.optional(Schema.Int.pipe(Schema.between(1, 1_000))),
  cursor: Schema.optional(Schema.String.pipe(Schema.maxLength(2_000)))
})
export type PageRequest = typeof PageRequest.Type

export const ListRequest = Exact({
  ...PageRequest.fields,
  status: Schema.optional(RunStatus),
  /** Every session of that id, whoever's it is. */
  sessionId: Schema.optional(Id),
  /** Only runs that this actor asked for. */
  actorId: Schema.optional(Id)
})
export type ListRequest = typeof ListRequest.Type

export const VerifyRequest = Schema.Struct({
  ...RunKey.fields,
  /** A head from an earlier outcome, kept outside the store. The journal must still pass through it. */
  head: Schema.optional(Head)
})
export type VerifyRequest = typeof VerifyRequest.Type

export const RemoveRequest = Exact({
  tenantId: Id,
  runId: Schema.optional(Id),
  sessionId: Schema.optional(Id),
  /** With `sessionId`: only this actor's own session. Otherwise it says who asks, as `roles` does, and selects nothing. */
  actorId: Schema.optional(Id),
  roles,
  /** With `sessionId`: only the session that the tenant shares. */
  sharedSession: flag,
  /** Only runs last changed before this time, in epoch milliseconds. */
  updatedBefore: Schema.optional(Schema.Int),
  /** Also removes runs that are running or waiting, or have an uncertain write. */
  includeOpen: flag,
  /** Afterwards lets the ids of all the tenant's deleted runs be used again. */
  freeIds: flag
})
export type RemoveRequest = typeof RemoveRequest.Type
