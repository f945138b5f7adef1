import * as PgClient from "@effect/sql-pg/PgClient"
import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { StoreError } from "../contract/StoreError.js"
import { RunStore } from "./RunStore.js"
import { makeDatabase } from "./sql/postgres.js"
import { type ClientOptions, layerClient } from "./sql/postgresClient.js"
import * as SqlStore from "./sql/store.js"

export interface Options extends SqlStore.Options, ClientOptions {}

/** Uses the application's `PgClient`. The store commits on its own, outside any transaction of its caller. */
export const layerFromClient = (options: SqlStore.Options = {}): Layer.Layer<RunStore, StoreError, PgClient.PgClient> =>
  Layer.scoped(
    RunStore,
    Effect.flatMap(PgClient.PgClient, (client) => SqlStore.make(makeDatabase(client), options))
  )

/** Keeps runs in PostgreSQL, through a connection pool of its own. */
export const layer = (options: Options): Layer.Layer<RunStore, StoreError> =>
  Layer.provide(layerFromClient(options), layerClient(options))

export const layerConfig = (options: Config.Config.Wrap<Options>): Layer.Layer<RunStore, StoreError | ConfigError> =>
  Layer.unwrapEffect(Effect.map(Config.unwrap(options), layer))
