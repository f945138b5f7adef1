import * as Schema from "effect/Schema"
import { Exact } from "./Commands.js"
import { flag } from "./fields.js"
import { Id, RunStatus } from "./Identity.js"

const roles = Schema.optional(Schema.Array(Id))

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
