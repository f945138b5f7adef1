import * as Schema from "effect/Schema"
import { Count } from "./Identity.js"

/** Input includes cache reads and writes; output includes reasoning. */
export const TokenUsage = Schema.Struct({
  inputTokens: Count,
  cachedInputTokens: Count,
  cacheWriteTokens: Count,
  outputTokens: Count,
  reasoningTokens: Count
})
export type TokenUsage = typeof TokenUsage.Type

/** What a call's price depends on, besides its tokens. */
export const Billing = Schema.Struct({
  /** The part of `cacheWriteTokens` that went to a one-hour cache. */
  oneHourCacheWriteTokens: Schema.optional(Count),
  /** The tier that the server says it billed, such as "priority" or "flex". */
  serviceTier: Schema.optional(Schema.String),
  /** Uses of the vendor's own tools, by their type without its date, such as "web_search". */
  hostedCalls: Schema.optional(Schema.Record({ key: Schema.String, value: Count }))
})
export type Billing = typeof Billing.Type

/** What a server said about one call. A missing input or output count is estimated, never taken as zero. */
export const ReportedUsage = Schema.Struct({
  inputTokens: Schema.optional(Count),
  cachedInputTokens: Schema.optional(Count),
  cacheWriteTokens: Schema.optional(Count),
  outputTokens: Schema.optional(Count),
  reasoningTokens: Schema.optional(Count),
  ...Billing.fields
})
export type ReportedUsage = typeof ReportedUsage.Type

/** Everything a run has spent, over all its activations. */
export const RunUsage = Schema.Struct({
  ...TokenUsage.fields,
  totalTokens: Count,
  /** Model calls started, failed attempts included. */
  steps: Count,
  /** Tool calls that were allowed to start. */
  toolCalls: Count,
  /** Absent when no model call had a known price. */
  costUsd: Schema.optional(Schema.Number),
  /** Set when `costUsd` leaves out a call or a hosted tool that had no price. */
  costPartial: Schema.optional(Schema.Boolean),
  /** Time spent running. Pauses are left out. */
  durationMillis: Count,
  /** Whether some counts above are estimates, because a server omitted them. */
  estimated: Schema.Boolean,
  /** The estimated prompts of calls that were sent and never answered. Budgets count these as well. */
  unanswered: Schema.Struct({ inputTokens: Count, costUsd: Schema.Number })
})
export type RunUsage = typeof RunUsage.Type
