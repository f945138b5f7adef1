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
import * as Redacted from "effect/Redacted"
import { describeError } from "../contract/describe.js"
import type { StoreError } from "../contract/StoreError.js"
import { storeError } from "../store/sql/errors.js"
import { label } from "../store/sql/postgres.js"
import { layerClient } from "../store/sql/postgresClient.js"
import type { Settings } from "./settings.js"

const prefix = "effect_harness_cluster"
const SETUP_LOCK = 0x65_66_66_63_6c_75
/** The engine keeps one for its heartbeat, and another is held while it creates its tables. */
const CONNECTIONS = 5
const PRUNE_INTERVAL = "5 seconds"

/** The engine wraps the driver's error, which is the one that says what happened, in two or three of its own. */
export const describeFault = (error: unknown): string =>
  Predicate.hasProperty(error, "cause") && error.cause ? describeFault(error.cause) : describeError(error)

/** Adds to the server settings that a URL asks for. */
const withServerSettings = (url: Redacted.Redacted | string, settings: Record<string, string | number>) => {
  const [address, ...query] = (typeof url === "string" ? url : Redacted.value(url)).split("?")
  const parameters = new URLSearchParams(query.join("?"))
  const flags = Object.entries(settings).map(([name, value]) => `-c ${name}=${value}`)
  parameters.set("options", [...parameters.getAll("options"), ...flags].join(" "))
  return Redacted.make(`${address}?${parameters}`)
}

/** The engine's own pool, so that it and the journal never queue behind each other. */
export const layerSql = ({ store, failoverAfter }: Settings): Layer.Layer<SqlClient, StoreError> =>
  layerClient({
    timeout: store.timeout,
    maxConnections: CONNECTIONS,
    url: withServerSettings(store.url, {
      // A runner that freezes in a transaction would keep its successor from the messages that it has locked.
      idle_in_transaction_session_timeout: Math.ceil(failoverAfter / 2),
      // The sweep makes up for a lost wake.
      synchronous_commit: "off"
    })
  })

/** Runners that create the engine's tables together trip over each other, so they take turns. */
const inTurn = <A, E, R>(setUp: Effect.Effect<A, E, R>) =>
  Effect.gen(function* () {
    const connection = yield* (yield* SqlClient).reserve
    yield* Effect.addFinalizer(() => Effect.ignore(connection.executeValues("SELECT pg_advisory_unlock_all()", [])))
    yield* connection.executeValues(`SELECT pg_advisory_lock(${SETUP_LOCK})`, [])
    return yield* setUp
  }).pipe(Effect.scoped)

/** The engine sends these on one connection all at once, which the driver has deprecated. */
const oneAtATime = (storage: RunnerStorage["Type"]): RunnerStorage["Type"] => {
  const alone = Effect.unsafeMakeSemaphore(1).withPermits(1)
  // Shards are released one by one, and the heartbeat must not wait behind them all.
  const queued = Effect.unsafeMakeSemaphore(1).withPermits(1)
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
