import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { AgentEvent } from "../contract/AgentEvent.js"
import { Exact } from "../contract/Commands.js"
import { requestParser } from "../contract/checks.js"
import { InvalidRequest } from "../contract/errors.js"
import { Count, Id } from "../contract/Identity.js"
import type { StoreError } from "../contract/StoreError.js"
import { Harness } from "../harness/Service.js"
import { type Backlog, type Delivery, RunStore } from "../store/RunStore.js"

const PAGE_SIZE = 100

const Selection = Exact({
  name: Id,
  /** Every tenant's when absent. */
  tenantId: Schema.optional(Id),
  runId: Schema.optional(Id),
  sequence: Schema.optional(Count)
})
/** Some of a subscription's dead letters. */
export type Selection = typeof Selection.Type

export interface DeadLetter {
  readonly id: string
  readonly tenantId: string
  readonly runId: string
  readonly sequence: number
  readonly attempts: number
  /** Why the last attempt failed. */
  readonly error: string
  /** Absent if its journal does not verify. */
  readonly event?: AgentEvent | undefined
}

type Failure = InvalidRequest | StoreError

/** Every subscription in the store, with how many events wait for it and how many are dead letters. */
export const list: Effect.Effect<ReadonlyArray<Backlog>, StoreError, RunStore> = Effect.flatMap(
  RunStore,
  (store) => store.subscriptions
)

/** A mistyped name must not pass for an empty list. */
const check = Effect.fnUntraced(function* (given: Selection) {
  const selection = yield* requestParser(Selection)(given)
  const { name, tenantId, runId, sequence } = selection
  if ((sequence !== undefined && runId === undefined) || (runId !== undefined && tenantId === undefined)) {
    return yield* new InvalidRequest({ message: "A sequence needs its run, and a run its tenant" })
  }
  const names = (yield* list).map((subscription) => subscription.name)
  if (names.includes(name)) return selection
  const message = `There is no subscription named ${name}. The store has: ${names.join(", ") || "none"}`
  return yield* new InvalidRequest({ message })
})

const selected = (given: Selection): Stream.Stream<Delivery, Failure, RunStore> =>
  Stream.flatMap(Effect.all([check(given), RunStore]), ([{ name, tenantId, runId, sequence }, store]) =>
    Stream.paginateChunkEffect(undefined, (after: Delivery | undefined) =>
      Effect.map(
        store.deadLetters({ subscription: name, tenantId, after, limit: PAGE_SIZE }),
        (page) => [Chunk.fromIterable(page), Option.fromNullable(page[PAGE_SIZE - 1])] as const
      )
    ).pipe(
      Stream.filter((dead) => (runId ?? dead.runId) === dead.runId && (sequence ?? dead.sequence) === dead.sequence)
    )
  )

/** The events that ran out of attempts. */
export const deadLetters = (selection: Selection): Stream.Stream<DeadLetter, Failure, Harness | RunStore> =>
  Stream.mapEffect(selected(selection), (dead) => {
    const { entry, tenantId, runId, sequence, attempts, error } = dead
    return Effect.flatMap(Harness, ({ upkeep }) => upkeep.eventOf(dead)).pipe(
      Effect.catchTag("JournalCorrupt", "RunNotFound", () => Effect.succeed(undefined)),
      Effect.map((event) => ({ id: entry.hash, tenantId, runId, sequence, attempts, error: error ?? "", event }))
    )
  })

/** Queues dead letters again, with all their attempts, and gives their number. */
export const redeliver = (selection: Selection): Effect.Effect<number, Failure, RunStore> =>
  Effect.flatMap(Effect.all([check(selection), RunStore]), ([{ name, ...which }, store]) =>
    store.redeliver({ subscription: name, ...which })
  )

/** Gives dead letters up for good, and gives their number. Their events stay in the journal. */
export const discard = (selection: Selection): Effect.Effect<number, Failure, RunStore> =>
  Stream.runFoldEffect(selected(selection), 0, (count, dead) =>
    Effect.flatMap(RunStore, (store) =>
      Effect.map(store.settleDelivery(dead, { _tag: "Delivered" }), (wasThere) => count + Number(wasThere))
    )
  )

/** Takes a subscription out of the store, with all that waits for it. A process that still has its Layer adds it again at its next start. */
export const remove = (name: string): Effect.Effect<void, Failure, RunStore> =>
  Effect.asVoid(Effect.flatMap(Effect.all([check({ name }), RunStore]), ([, store]) => store.unsubscribe(name)))
