import type * as Effect from "effect/Effect"
import type { RunKey } from "../contract/Identity.js"
import type { StoreError } from "../contract/StoreError.js"
import type { Entry } from "./Run.js"

export interface Subscription {
  readonly name: string
  /** Null for every kind. */
  readonly kinds: ReadonlyArray<string> | null
}

export interface Backlog extends Subscription {
  readonly waiting: number
  readonly dead: number
}

export interface DeliveryKey extends RunKey {
  readonly subscription: string
  readonly sequence: number
}

export interface Claim extends DeliveryKey {
  /** How often it has been claimed. */
  readonly attempts: number
}

export interface Delivery extends Claim {
  /** Why it was last put off or given up. */
  readonly error: string | null
  readonly entry: Entry
  /** Of the entry before, so that this one can be verified alone. */
  readonly previousHash: string | null
}

export type DeliveryOutcome =
  /** Also discards a dead letter. */
  | { readonly _tag: "Delivered" }
  /** Also extends a lease. */
  | { readonly _tag: "PutOff"; readonly until: number; readonly error: string | null }
  | { readonly _tag: "Dead"; readonly error: string }

/** Entries on their way to subscribers. A subscription spans tenants. */
export interface Outbox {
  /** Registers a subscription, or changes its kinds. Later appends queue for it, due at their row's `updatedAt`. */
  readonly subscribe: (subscription: Subscription) => Effect.Effect<void, StoreError>
  /** Drops a subscription with its deliveries and dead letters, and says whether there was one. */
  readonly unsubscribe: (name: string) => Effect.Effect<boolean, StoreError>
  /** Sorted by name. */
  readonly subscriptions: Effect.Effect<ReadonlyArray<Backlog>, StoreError>
  /** Takes deliveries that are due, and makes them due again at `until`. Of a run, only the earliest that is not dead. */
  readonly claimDeliveries: (query: {
    readonly subscription: string
    readonly now: number
    readonly until: number
    readonly limit: number
  }) => Effect.Effect<ReadonlyArray<Delivery>, StoreError>
  /** Gives false if the delivery is gone. Unless it was delivered, also if it is dead or has been claimed again. */
  readonly settleDelivery: (claim: Claim, outcome: DeliveryOutcome) => Effect.Effect<boolean, StoreError>
  readonly deadLetters: (query: {
    readonly subscription: string
    readonly tenantId?: string | undefined
    readonly limit: number
    /** The last of the page before. They come by `tenantId`, then `runId`, then `sequence`. */
    readonly after?: Omit<DeliveryKey, "subscription"> | undefined
  }) => Effect.Effect<ReadonlyArray<Delivery>, StoreError>
  /** Makes the dead letters that match every given field due at once, with no attempts, and counts them. */
  readonly redeliver: (letters: {
    readonly subscription: string
    readonly tenantId?: string | undefined
    readonly runId?: string | undefined
    readonly sequence?: number | undefined
  }) => Effect.Effect<number, StoreError>
}
