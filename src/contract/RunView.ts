import * as Schema from "effect/Schema"
import { RecordedRequest } from "./AgentEvent.js"
import { RecordedBudget } from "./Budget.js"
import { Count, RunStatus } from "./Identity.js"
import { Message } from "./Message.js"
import { Head, Pending, RunOutcome } from "./RunOutcome.js"
import { RunUsage } from "./Usage.js"

/** A run as the index knows it. Reading one loads no journal, and so verifies none. */
export const RunSummary = Schema.Struct({
  tenantId: Schema.String,
  runId: Schema.String,
  agent: Schema.String,
  actorId: Schema.String,
  sessionId: Schema.optional(Schema.String),
  /** Set where the session is the tenant's, and not the actor's own. */
  sharedSession: Schema.optional(Schema.Boolean),
  /** Set on a subagent's run: the top of its tree. */
  rootId: Schema.optional(Schema.String),
  /** The start of the task. */
  task: Schema.String,
  /** As in the run's usage, so with its subagents'. Absent when no model call had a known price. */
  costUsd: RunUsage.fields.costUsd,
  costPartial: RunUsage.fields.costPartial,
  /** How many writes are known to have taken effect, in this run and in its subagents that have ended. */
  writes: Count,
  status: RunStatus,
  /** Set while a run waits its turn to start. Its status is "running". */
  queued: Schema.optional(Schema.Boolean),
  /** Why the run cannot go on, or that its index row is damaged. */
  stalled: Schema.optional(Schema.String),
  pendingCount: Count,
  createdAt: Schema.String,
  updatedAt: Schema.String
})
export type RunSummary = typeof RunSummary.Type

/** A run in the inbox. Its entries are verified, like a journal. */
export const InboxRun = Schema.Struct({
  ...RunSummary.fields,
  pending: Schema.Array(Pending),
  /** Why the run's journal could not be verified. `task` and `pending` are then empty. */
  corrupt: Schema.optional(Schema.String)
})
export type InboxRun = typeof InboxRun.Type

/** A run as its verified journal tells it. */
export const RunSnapshot = Schema.Struct({
  ...RunSummary.fields,
  request: RecordedRequest,
  provider: Schema.String,
  budget: RecordedBudget,
  usage: RunUsage,
  pending: Schema.Array(Pending),
  transcript: Schema.Array(Message),
  head: Head,
  /** Absent while the run is running. */
  outcome: Schema.optional(RunOutcome),
  /** While the run is running: when it counts as abandoned, unless its owner renews the lease. */
  leaseExpiresAt: Schema.optional(Schema.String)
})
export type RunSnapshot = typeof RunSnapshot.Type

export interface Page<A> {
  readonly runs: ReadonlyArray<A>
  /** Pass it as `cursor` for the next page. Absent on the last. */
  readonly nextCursor?: string | undefined
}
