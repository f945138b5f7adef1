import type * as Effect from "effect/Effect"
import type { RunKey } from "../contract/Identity.js"
import type { StoreError } from "../contract/StoreError.js"
import type { UsageGroup } from "./Counters.js"
import type { Subscription } from "./Outbox.js"
import type { RunRow, StoredRun } from "./Run.js"

export interface StoredDelivery {
  readonly subscription: string
  readonly sequence: number
  readonly attempts: number
  readonly error: string | null
  /** Null for a dead letter. */
  readonly dueAt: number | null
}

export interface WholeRun extends StoredRun {
  readonly labels: ReadonlyArray<string>
  readonly deliveries: ReadonlyArray<StoredDelivery>
}

/** One day's usage by one actor, agent or model. */
export interface UsageCounter extends UsageGroup {
  readonly tenantId: string
  readonly by: "actor" | "agent" | "model"
  readonly day: string
}

/** All that a store keeps, but for slots and holds, which lapse. */
export type Item =
  | ({ readonly _tag: "Run" } & WholeRun)
  | ({ readonly _tag: "Subscription" } & Subscription)
  /** The first 32 hex digits of the SHA-256 of the tenant's id, a line break and the run's. The run may still be there. */
  | { readonly _tag: "UsedId"; readonly tenantId: string; readonly digest: string }
  | { readonly _tag: "Counter"; readonly tenantId: string; readonly counter: string; readonly used: number }
  | ({ readonly _tag: "Usage" } & UsageCounter)

export interface ItemPage {
  readonly items: ReadonlyArray<Item>
  /** Pass it as `after`. A page may be short or empty, and only the last has none. */
  readonly next: string | undefined
}

export interface Countersigning extends RunKey, Pick<RunRow, "seal" | "pendingEntries"> {
  /** Nothing is changed if the run's length is now another. */
  readonly length: number
  readonly countersignature: string
}

/** An operator's work on a whole store. All of it spans tenants. */
export interface Upkeep {
  /** By `runId`, then `tenantId`. */
  readonly rows: (query: {
    readonly after?: RunKey | undefined
    readonly limit: number
  }) => Effect.Effect<ReadonlyArray<RunRow>, StoreError>
  /** Runs come first, at most `limit` to a page, in the order of their creation. So the counters cover all of them. */
  readonly exportItems: (query: {
    readonly after?: string | undefined
    readonly limit: number
  }) => Effect.Effect<ItemPage, StoreError>
  /**
   * Stores items unchanged and in order, in one transaction. A run that is there stays as it is, and other items replace
   * their like. Gives the runs that are then not as given: one with another seal, or an open run, was in the way.
   */
  readonly importItems: (items: ReadonlyArray<Item>) => Effect.Effect<ReadonlyArray<RunKey>, StoreError>
  /**
   * Sets `restoredAt` on each run that can go on, and counts them: all but those that succeeded or were cancelled, with
   * nothing pending. With `was`, only on those where it has that value.
   */
  readonly markRestored: (at: number | null, was?: number) => Effect.Effect<number, StoreError>
  /** Gives the keys of the runs that it changed. */
  readonly countersign: (changes: ReadonlyArray<Countersigning>) => Effect.Effect<ReadonlyArray<RunKey>, StoreError>
}
