import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { RunKey, RunStatus } from "../contract/Identity.js"
import type { Setback } from "../contract/Setback.js"
import type { StoreError } from "../contract/StoreError.js"
import type { Counters, Spending, Tally } from "./Counters.js"
import type { Outbox } from "./Outbox.js"
import type { Entry, RunRow, StoredRun } from "./Run.js"
import type { Upkeep } from "./Upkeep.js"

export type * from "./Counters.js"
export type * from "./Outbox.js"
export type * from "./Run.js"
export type * from "./Upkeep.js"
export type { Setback }

export interface Append {
  /** The row as it stands after these entries. */
  readonly row: RunRow
  /** The journal's length before them; 0 creates the run. Above 0, the stored `createdAt` must be the row's too. */
  readonly expected: number
  readonly entries: ReadonlyArray<Entry>
  /** The kind of each entry's event. Without them, nothing is queued for subscriptions. */
  readonly kinds?: ReadonlyArray<string> | undefined
  /** At most one for each counter, sorted by counter. */
  readonly tallies?: ReadonlyArray<Tally> | undefined
  readonly spending?: ReadonlyArray<Spending> | undefined
  /** Only where the run is created: short, distinct, opaque texts to find it by. */
  readonly labels?: ReadonlyArray<string> | undefined
}

/**
 * Where several apply, the first of these is given:
 * - `conflict`: the journal is not as expected.
 * - `deleted`: the append would create a run with the id of one that was removed, or under a root that is gone.
 * - `over_quota`: a tally would pass its `max`.
 * - `session_busy`: the run would be a second one in its session that is running or waiting. A session is named by
 *   tenant, id and actor, or is shared.
 */
export type AppendResult = "appended" | "conflict" | "deleted" | "over_quota" | "session_busy"

/** What lists and removals both select by. */
export interface Search {
  readonly tenantId: string
  readonly agent?: string | undefined
  /** Only runs created at this time or later. */
  readonly from?: number | undefined
  /** Only runs created before this time. */
  readonly to?: number | undefined
  /** Only runs that have all of these. */
  readonly labels?: ReadonlyArray<string> | undefined
}

export interface ListQuery extends Search {
  /** Only this run's descendants. Without it, only runs that have no root. */
  readonly rootId?: string | undefined
  readonly status?: RunStatus | undefined
  /** Every session of that id, whoever's it is. */
  readonly sessionId?: string | undefined
  /** Only runs that this actor asked for. */
  readonly actorId?: string | undefined
  /** Only runs with something to answer, or that are stalled. */
  readonly pending?: boolean | undefined
  readonly limit: number
  /** The last row of the page before. Rows come newest first, by `createdAt` and then `runId`. */
  readonly after?: Pick<RunRow, "createdAt" | "runId"> | undefined
}

/** It matches only runs that have no root, and takes each with its descendants. */
export interface Removal extends Search {
  readonly runId?: string | undefined
  readonly sessionId?: string | undefined
  /** With `sessionId`: whose session it is, or null for the shared one. When absent, every session of that id. */
  readonly actorId?: string | null | undefined
  /** Only runs that this actor asked for. */
  readonly requestedBy?: string | undefined
  /** Only runs last changed before this time. It spares a tree that has deliveries, waiting or dead. */
  readonly updatedBefore?: number | undefined
  /** Also removes runs that are running or waiting, or have something pending. */
  readonly includeOpen?: boolean | undefined
  /** Afterwards forgets the ids of all the tenant's removed runs, so that they can be used again. */
  readonly freeIds?: boolean | undefined
  /** Afterwards erases the tenant's usage. With `requestedBy`, only that actor's group in the usage by actor. */
  readonly forgetUsage?: boolean | undefined
  /** Afterwards sets to 0 what the tenant has used on the counters of months that had ended a day before this time. */
  readonly countersEndedBy?: number | undefined
}

export interface Removed {
  /** Descendants are not counted. */
  readonly removed: number
  /** Runs that matched, and were kept for want of `includeOpen`, or for their deliveries. */
  readonly spared: number
}

export interface Postponement {
  /** The run as it was read. Nothing is changed if its length or its `retryAt` is now another. */
  readonly row: Pick<RunRow, "tenantId" | "runId" | "length" | "setback">
  readonly setback: Setback
}

/**
 * A run executes in one of its tenant's slots. A slot is held until it is released, or until it lapses: it lasts while
 * its run has an owner whose `dueAt` is still to come, and until `until` while the run's `owner` has not changed.
 */
export interface SlotRequest {
  readonly tenantId: string
  /** Without repeats. The first get the slots that are free. One that holds a slot already is passed over. */
  readonly runIds: ReadonlyArray<string>
  /** How many slots the tenant has, in all processes together. */
  readonly limit: number
  readonly now: number
  readonly until: number
}

export interface Service extends Counters, Outbox, Upkeep {
  /** Fails when the store cannot be written. */
  readonly check: Effect.Effect<void, StoreError>
  /** Writes all of it or nothing, with its deliveries, and returns once that is durable. */
  readonly append: (append: Append) => Effect.Effect<AppendResult, StoreError>
  /** The row and the entries from a sequence on, from one snapshot. */
  readonly load: (key: RunKey, from?: number) => Effect.Effect<StoredRun | undefined, StoreError>
  /** The last `limit` runs that entered the session before the run `before` (or so far), oldest first. */
  readonly loadSession: (query: {
    readonly tenantId: string
    readonly sessionId: string
    /** Whose session it is, or null for the one that the tenant shares. */
    readonly actorId: string | null
    readonly before?: string | undefined
    readonly limit: number
  }) => Effect.Effect<ReadonlyArray<StoredRun>, StoreError>
  /** How many stored runs entered its session before this one. Nothing if it is gone or has no session. */
  readonly placeInSession: (key: RunKey) => Effect.Effect<number | undefined, StoreError>
  readonly list: (query: ListQuery) => Effect.Effect<ReadonlyArray<RunRow>, StoreError>
  /** Sets `dueAt`, and clears the setback, if `owner` still owns the run, and says whether it does. */
  readonly renewLease: (key: RunKey, owner: number, until: number) => Effect.Effect<boolean, StoreError>
  /**
   * Calls back with the journal's length (0 if the run is gone) after it changes in any process, until the scope
   * closes. It may also call back when nothing changed. Load after subscribing, and no change is missed.
   */
  readonly watch: (key: RunKey, onChange: (length: number) => void) => Effect.Effect<void, never, Scope.Scope>
  /** Offers a text to the run's listeners. It never waits or throws, and the text may not reach other processes. */
  readonly publish: (key: RunKey, text: string) => void
  /** Calls back with what is published, in order and at most once, until the scope closes. */
  readonly listen: (key: RunKey, onText: (text: string) => void) => Effect.Effect<void, never, Scope.Scope>
  /**
   * Rows whose time has come, earliest first: the setback's `retryAt`, or without one `dueAt`. It spans tenants, so it
   * is for an operator's sweeper only. Like the queue, it leaves out runs that have a root.
   */
  readonly due: (query: {
    readonly now: number
    readonly limit: number
    /** Only runs of these agents. */
    readonly agents?: ReadonlyArray<string> | undefined
    /** The last row of the page before. Rows come by their time, then `tenantId`, then `runId`. */
    readonly after?: Pick<RunRow, "dueAt" | "setback" | "tenantId" | "runId"> | undefined
  }) => Effect.Effect<ReadonlyArray<RunRow>, StoreError>
  /** Sets the setbacks of different runs, and gives the keys of those that it changed. */
  readonly postpone: (changes: ReadonlyArray<Postponement>) => Effect.Effect<ReadonlyArray<RunKey>, StoreError>
  /** The ids of a tenant's queued runs of these agents that have no setback, in the order of their creation. */
  readonly queue: (query: {
    readonly tenantId: string
    readonly agents: ReadonlyArray<string>
    readonly limit: number
  }) => Effect.Effect<ReadonlyArray<string>, StoreError>
  /** How many runs are queued, for each tenant that has any, or for one. */
  readonly queueLengths: (tenantId?: string) => Effect.Effect<ReadonlyMap<string, number>, StoreError>
  /** Gives the ids that got a slot. The runs need not exist yet. */
  readonly takeSlots: (request: SlotRequest) => Effect.Effect<ReadonlyArray<string>, StoreError>
  /** Frees the run's slot, if that is the one which was taken with this `until`. */
  readonly releaseSlot: (key: RunKey, until: number) => Effect.Effect<void, StoreError>
  /** Deletes the runs that match every given field, and in the same transaction keeps a digest of each id. */
  readonly remove: (removal: Removal) => Effect.Effect<Removed, StoreError>
}

export class RunStore extends Context.Tag("effect-harness/RunStore")<RunStore, Service>() {}
