import { MachineId } from "@effect/cluster/MachineId"
import type { MessageStorage } from "@effect/cluster/MessageStorage"
import { RunnerStorage } from "@effect/cluster/RunnerStorage"
import type { ShardingConfig } from "@effect/cluster/ShardingConfig"
import * as Snowflake from "@effect/cluster/Snowflake"
import * as SqlMessageStorage from "@effect/cluster/SqlMessageStorage"
import * as SqlRunnerStorage from "@effect/cluster/SqlRunnerStorage"
import { SqlClient } from "@effect/sql/SqlClient"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import { describeError } from "../contract/describe.js"
import { inOrder } from "../contract/inOrder.js"
import type { StoreError } from "../contract/StoreError.js"
import { storeError } from "../store/sql/errors.js"
import { label } from "../store/sql/postgres.js"

const prefix = "effect_harness_cluster"
const SETUP_LOCK = 0x65_66_66_63_6c_75
const SETUP_SILENCE_MILLIS = 5_000
const PRUNE_INTERVAL = "5 seconds"

/** The engine wraps the driver's error, which is the one that says what happened, in two or three of its own. */
export const describeFault = (error: unknown): string =>
  Predicate.hasProperty(error, "cause") && error.cause ? describeFault(error.cause) : describeError(error)

/**
 * Runners that create the engine's tables together trip over each other, so they take turns. The lock belongs to a
 * transaction, which the server ends if the runner falls silent.
 */
const inTurn = <A, E, R>(setUp: Effect.Effect<A, E, R>) =>
  Effect.gen(function* () {
    const connection = yield* (yield* SqlClient).reserve
    const send = (sql: string) => connection.executeRaw(sql, [])
    yield* Effect.addFinalizer(() => Effect.ignore(send("ROLLBACK")))
    yield* send(`BEGIN; SET LOCAL idle_in_transaction_session_timeout = ${SETUP_SILENCE_MILLIS};
      SELECT pg_advisory_xact_lock(${SETUP_LOCK})`)
    const signOfLife = Effect.delay(Effect.uninterruptible(send("SELECT 1")), SETUP_SILENCE_MILLIS / 10)
    yield* signOfLife.pipe(Effect.forever, Effect.ignore, Effect.interruptible, Effect.forkScoped)
    return yield* setUp
  }).pipe(Effect.scoped)

/** The engine sends these on one connection all at once, which the driver has deprecated. */
const oneAtATime = (storage: RunnerStorage["Type"]): RunnerStorage["Type"] => {
  const alone = inOrder(1)
  // Shards are released one by one, and the heartbeat must not wait behind them all.
  const queued = inOrder(1)
  return {
    ...storage,
    acquire: (address, shards) => alone(storage.acquire(address, shards)),
    refresh: (address, shards) => alone(storage.refresh(address, shards)),
    release: (address, shard) => queued(alone(storage.release(address, shard))),
    releaseAll: (address) => alone(storage.releaseAll(address))
  }
}

const tables = Layer.merge(
  SqlMessageStorage.layerWith({ prefix }),
  Layer.scoped(RunnerStorage, Effect.map(SqlRunnerStorage.make({ prefix }), oneAtATime))
)

export const layerStorage: Layer.Layer<MessageStorage | RunnerStorage, StoreError, SqlClient | ShardingConfig> =
  Layer.scopedContext(
    Effect.flatMap(Effect.scope, (scope) => inTurn(Layer.buildWithScope(tables, scope))).pipe(
      Effect.catchAllCause((cause) =>
        Effect.fail(storeError(label, "set up the cluster", describeFault(Cause.squash(cause))))
      )
    )
  )

/** Deletes each message once it is answered. Replies, and messages that were never answered, outlast a failover. */
export const pruneMessages = Effect.fnUntraced(function* (
  failoverAfter: number
): Effect.fn.Return<never, never, SqlClient> {
  const sql = yield* SqlClient
  const once = Effect.gen(function* () {
    // The engine's ids begin with the time.
    const timestamp = (yield* Clock.currentTimeMillis) - 3 * failoverAfter
    const oldest = String(Snowflake.make({ timestamp, machineId: MachineId.make(0), sequence: 0 }))
    yield* sql`DELETE FROM ${sql(`${prefix}_messages`)} WHERE processed OR id < ${oldest}`
    yield* sql`DELETE FROM ${sql(`${prefix}_replies`)} WHERE id < ${oldest}`
  })
  return yield* once.pipe(
    Effect.catchAll((error) => Effect.logWarning(`Could not prune the cluster's messages: ${describeFault(error)}`)),
    Effect.withTracerEnabled(false),
    Effect.zipRight(Effect.sleep(PRUNE_INTERVAL)),
    Effect.forever
  )
})
