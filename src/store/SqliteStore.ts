import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { StoreError } from "../contract/StoreError.js"
import { RunStore } from "./RunStore.js"
import { attempt } from "./sql/errors.js"
import { makeDatabase } from "./sql/sqlite.js"
import { connect } from "./sql/sqliteConnection.js"
import * as SqlStore from "./sql/store.js"

export interface Options extends SqlStore.Options {
  /** The database file, created if it is missing. Its folder must exist, on a local disk. */
  readonly filename: string
  /** How long an operation waits while another process holds the write lock. Default: 15 seconds. */
  readonly lockTimeout?: Duration.DurationInput | undefined
}

const make = Effect.fnUntraced(function* (options: Options) {
  const label = `SQLite (${options.filename})`
  const connection = yield* Effect.acquireRelease(
    attempt(label, "open", () => connect(options.filename, Duration.toMillis(options.lockTimeout ?? "15 seconds"))),
    // Every commit is already durable, so a failure to close loses nothing.
    (connection) => Effect.ignoreLogged(Effect.try(connection.close))
  )
  return yield* SqlStore.make(makeDatabase(label, connection), options)
})

/** Keeps runs in one file, which any number of processes on the same machine can share. */
export const layer = (options: Options): Layer.Layer<RunStore, StoreError> => Layer.scoped(RunStore, make(options))

export const layerConfig = (options: Config.Config.Wrap<Options>): Layer.Layer<RunStore, StoreError | ConfigError> =>
  Layer.scoped(RunStore, Effect.flatMap(Config.unwrap(options), make))
