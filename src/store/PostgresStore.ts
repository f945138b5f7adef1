import * as PgClient from "@effect/sql-pg/PgClient"
import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { StoreError } from "../contract/StoreError.js"
import { RunStore } from "./RunStore.js"
import { attempt } from "./sql/errors.js"
import { makeDatabase } from "./sql/postgres.js"
import { type ClientOptions, layerClient, type Timeout, timeoutMillis } from "./sql/postgresClient.js"
import { makeConnections } from "./sql/postgresConnections.js"
import * as SqlStore from "./sql/store.js"

export interface FromClientOptions extends SqlStore.Options, Timeout {
  /** While this machine's clock is further than this from the server's, nothing is written. Default: 1 second. */
  readonly maxClockSkew?: Duration.DurationInput | undefined
}

export interface Options extends FromClientOptions, ClientOptions {}

/** Uses the application's `PgClient`. The store commits on its own, outside any transaction of its caller. */
export const layerFromClient = (
  options: FromClientOptions = {}
): Layer.Layer<RunStore, StoreError, PgClient.PgClient> =>
  Layer.scoped(
    RunStore,
    Effect.gen(function* () {
      const connections = makeConnections(yield* PgClient.PgClient, timeoutMillis(options))
      const database = makeDatabase(connections, Duration.toMillis(options.maxClockSkew ?? "1 second"))
      yield* attempt(database.label, "open", database.checkClock)
      const store = yield* SqlStore.make(database, options)
      // This runs before the store waits for the operations under way.
      yield* Effect.addFinalizer(() => Effect.sync(connections.close))
      return store
    })
  )

/** Keeps runs in PostgreSQL, through a connection pool of its own. */
export const layer = (options: Options): Layer.Layer<RunStore, StoreError> =>
  Layer.provide(layerFromClient(options), layerClient(options))

export const layerConfig = (options: Config.Config.Wrap<Options>): Layer.Layer<RunStore, StoreError | ConfigError> =>
  Layer.unwrapEffect(Effect.map(Config.unwrap(options), layer))
