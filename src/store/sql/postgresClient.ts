import { Socket } from "node:net"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as PgClient from "@effect/sql-pg/PgClient"
import * as Duration from "effect/Duration"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type { StoreError } from "../../contract/StoreError.js"
import { storeError } from "./errors.js"
import { label } from "./postgres.js"
import { longestTimer } from "./store.js"

export interface ClientOptions {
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

export const layerClient = (options: ClientOptions): Layer.Layer<PgClient.PgClient | SqlClient, StoreError> => {
  const url = typeof options.url === "string" ? Redacted.make(options.url) : options.url
  if (!wellFormedUrl.test(Redacted.value(url))) {
    const advice = "expected a URL like postgres://user:password@host:5432/database, with each part percent-encoded"
    return Layer.fail(storeError(label, "open", advice))
  }
  const timeout = Math.min(Duration.toMillis(options.timeout ?? "30 seconds"), longestTimer)
  return PgClient.layer({
    url,
    maxConnections: options.maxConnections,
    connectTimeout: timeout,
    stream: socketWithTimeout(timeout),
    applicationName: "effect-harness"
  }).pipe(Layer.mapError((error) => storeError(label, "open", error.cause)))
}
