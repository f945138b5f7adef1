import { Socket } from "node:net"
import * as PgClient from "@effect/sql-pg/PgClient"
import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type { StoreError } from "../contract/StoreError.js"
import { RunStore } from "./RunStore.js"
import { storeError } from "./sql/errors.js"
import { label, makeDatabase } from "./sql/postgres.js"
import * as SqlStore from "./sql/store.js"

export interface Options extends SqlStore.Options {
  /** `postgres://user:password@host:5432/database`. TLS is set in the query, as in `?sslmode=verify-full`. */
  readonly url: Redacted.Redacted | string
  /** Default: 10. */
  readonly maxConnections?: number | undefined
  /** How long to wait for a connection, or for a silent server. Default: 30 seconds. */
  readonly timeout?: Duration.DurationInput | undefined
}

// The driver takes other text for a database name, which the server's error would repeat, password and all.
const wellFormedUrl = /^postgres(ql)?:\/\/[^/?#]*(\/[^?@=]*)?(\?.*)?$/

// Without a limit, a server that vanishes without closing the connection would hold up every append.
const socketWithTimeout = (millis: number) => () => {
  const socket = new Socket()
  return socket.setTimeout(millis, () => socket.destroy(new Error(`the server was silent for ${millis} ms`)))
}

const layerClient = (options: Options): Layer.Layer<PgClient.PgClient, StoreError> => {
  const url = typeof options.url === "string" ? Redacted.make(options.url) : options.url
  if (!wellFormedUrl.test(Redacted.value(url))) {
    const advice = "expected a URL like postgres://user:password@host:5432/database, with each part percent-encoded"
    return Layer.fail(storeError(label, "open", advice))
  }
  const timeout = Math.min(Duration.toMillis(options.timeout ?? "30 seconds"), SqlStore.longestTimer)
  return PgClient.layer({
    url,
    maxConnections: options.maxConnections,
    connectTimeout: timeout,
    stream: socketWithTimeout(timeout),
    applicationName: "effect-harness"
  }).pipe(Layer.mapError((error) => storeError(label, "open", error.cause)))
}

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
