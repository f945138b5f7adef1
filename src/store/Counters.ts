import type * as Effect from "effect/Effect"
import type { StoreError } from "../contract/StoreError.js"

/**
 * A change to one of the tenant's quota counters. A counter's level is what is used plus the holds of runs with a live
 * lease: those with an owner, whose `dueAt` is after now. For an append, now is its row's `updatedAt`.
 */
export interface Tally {
  /** At most 200 characters. It is opaque, but for a month at its start, as in "2026-12", in which its window lies. */
  readonly counter: string
  /** A safe integer, added to what is used. A negative one gives back. */
  readonly amount: number
  /** Replaces this run's reservation on the counter, and 0 removes it. */
  readonly hold?: number | undefined
  /** The append is `over_quota` if it would leave the level above this. */
  readonly max?: number | undefined
}

export interface Level {
  readonly used: number
  readonly held: number
}

/** What model calls add up to. */
export interface Amounts {
  readonly calls: number
  readonly inputTokens: number
  readonly cachedInputTokens: number
  readonly cacheWriteTokens: number
  readonly outputTokens: number
  readonly reasoningTokens: number
  readonly costUsd: number
  readonly unpricedCalls: number
  readonly unpricedTokens: number
}

/** Model calls to count for the row's tenant and actor. */
export interface Spending extends Amounts {
  /** In UTC, as in "2026-12-01". */
  readonly day: string
  readonly agent: string
  readonly model: string
}

export interface UsageQuery {
  readonly tenantId: string
  readonly by: "day" | "actor" | "agent" | "model"
  /** The first day. */
  readonly from?: string | undefined
  /** The day after the last. */
  readonly to?: string | undefined
}

export interface UsageGroup extends Amounts {
  readonly key: string
}

/** Totals that appends keep. Removing runs lowers none of them, but for the runs' holds and as `Removal` asks. */
export interface Counters {
  /** In the order asked. A counter that was never tallied is at 0. */
  readonly counters: (query: {
    readonly tenantId: string
    readonly counters: ReadonlyArray<string>
    readonly now: number
  }) => Effect.Effect<ReadonlyArray<Level>, StoreError>
  /** Sorted by key. */
  readonly usage: (query: UsageQuery) => Effect.Effect<ReadonlyArray<UsageGroup>, StoreError>
}
