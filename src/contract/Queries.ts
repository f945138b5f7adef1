import * as Schema from "effect/Schema"
import { Exact } from "./Commands.js"
import { flag } from "./fields.js"
import { Id, RunStatus } from "./Identity.js"
import { RunRequest } from "./RunRequest.js"

const roles = Schema.optional(Schema.Array(Id))

const iso = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d:\d\d))?$/

// `Date` takes February 30 for a day in March, and a time with no zone for one in the machine's.
const isIso = (text: string): boolean => {
  const day = iso.exec(text)?.[1]
  return day !== undefined && new Date(day).toJSON()?.startsWith(day) === true
}

/** Later days would not sort as text. */
export const END_OF_9999: number = Date.UTC(10_000, 0)

const isTime = (time: unknown): time is number | string | Date => {
  const isKnown = typeof time === "string" ? isIso(time) : typeof time === "number" || time instanceof Date
  const millis = isKnown ? new Date(time as number | string | Date).getTime() : Number.NaN
  return millis >= 0 && millis < END_OF_9999
}

/** Epoch milliseconds, a `Date`, or ISO 8601 text: a day in UTC, or a time with its zone. */
const Time: Schema.Schema<number | string | Date> = Schema.declare(isTime, {
  title: "time",
  message: () =>
    'Expected a day such as "2026-12-01", a time such as "2026-12-01T09:30:00Z", a Date or epoch milliseconds',
  jsonSchema: { type: "string", examples: ["2026-12-01", "2026-12-01T09:30:00Z"] },
  arbitrary: () => (fc) => fc.nat()
})

const search = {
  /** The agent that the run started with. */
  agent: Schema.optional(Id),
  /** Only runs created at this time or later. */
  from: Schema.optional(Time),
  /** Only runs created before this time. */
  to: Schema.optional(Time),
  /** Only runs whose request had all of these labels, exactly. */
  metadata: RunRequest.fields.metadata
}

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
  actorId: Schema.optional(Id),
  /** Only the subagents' runs under this one. Without it, they are left out. */
  rootId: Schema.optional(Id),
  ...search
})
export type ListRequest = typeof ListRequest.Type

export const RemoveRequest = Exact({
  tenantId: Id,
  runId: Schema.optional(Id),
  sessionId: Schema.optional(Id),
  /**
   * Only runs that this actor asked for, and with `sessionId` only their own session. With `runId` or `sharedSession`
   * it says who asks, as `roles` does, and selects nothing.
   */
  actorId: Schema.optional(Id),
  roles,
  /** With `sessionId`: only the session that the tenant shares. */
  sharedSession: flag,
  ...search,
  /** Only runs last changed before this time, in epoch milliseconds. */
  updatedBefore: Schema.optional(Schema.Int),
  /** Also removes runs that are running or waiting, or have an uncertain write. */
  includeOpen: flag,
  /** Afterwards lets the ids of all the tenant's deleted runs be used again. */
  freeIds: flag,
  /** Afterwards erases the tenant's usage, or with `actorId` that actor's group in the usage by actor. It takes no other filter. */
  forgetUsage: flag
})
export type RemoveRequest = typeof RemoveRequest.Type

const Grouping = Schema.Literal("day", "actor", "agent", "model")

export const UsageRequest = Exact({
  tenantId: Id,
  /** A midnight in UTC. */
  from: Schema.optional(Time),
  /** The midnight in UTC after the last day. The last second of that day will do, as will any time from today on. */
  to: Schema.optional(Time),
  /** "day" when absent. */
  by: Schema.optional(Grouping)
})
export type UsageRequest = typeof UsageRequest.Type

/** Input includes cache reads and writes; output includes reasoning. */
const UsageTotals = Schema.Struct({
  /** Model calls that ended, failed ones included. */
  calls: Schema.Number,
  inputTokens: Schema.Number,
  cachedInputTokens: Schema.Number,
  cacheWriteTokens: Schema.Number,
  outputTokens: Schema.Number,
  reasoningTokens: Schema.Number,
  totalTokens: Schema.Number,
  /** Of all that had a price. */
  costUsd: Schema.Number,
  /** Calls whose model, or one of whose hosted tools, had no price. */
  unpricedCalls: Schema.Number,
  /** The tokens of calls whose model had no price. */
  unpricedTokens: Schema.Number
})

/** Each model call counts once, on the day in UTC on which it ended, for the agent that made it. */
export const UsageReport = Schema.Struct({
  by: Grouping,
  /** Sorted by `key`: a day such as "2026-12-01", or a name. There is none without calls. */
  groups: Schema.Array(Schema.Struct({ key: Schema.String, ...UsageTotals.fields })),
  total: UsageTotals
})
export type UsageReport = typeof UsageReport.Type
