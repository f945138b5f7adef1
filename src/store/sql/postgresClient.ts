import { Socket } from "node:net"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as PgClient from "@effect/sql-pg/PgClient"
import * as Duration from "effect/Duration"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type { StoreError } from "../../contract/StoreError.js"
import { MAX_TIMER_MILLIS } from "../../contract/timers.js"
import { storeError } from "./errors.js"
import { label } from "./postgres.js"

export interface Timeout {
  /** How long to wait for a connection, or for a silent server. Default: 30 seconds. */
  readonly timeout?: Duration.DurationInput | undefined
}

export const timeoutMillis = ({ timeout = "30 seconds" }: Timeout): number =>
  Math.min(Duration.toMillis(timeout), MAX_TIMER_MILLIS) || MAX_TIMER_MILLIS

export interface ClientOptions extends Timeout {
  /** `postgres://user:password@host:5432/database`. TLS is set in the query, as in `?sslmode=verify-full`. */
  readonly url: Redacted.Redacted | string
  /** Default: 10. */
  readonly maxConnections?: number | undefined
}

// The driver takes other text for a database name, which the server's error would repeat, password and all.
const wellFormedUrl = /^postgres(ql)?:\/\/[^/?#]*(\/[^?@=]*)?(\?.*)?$/

// Without a limit, a server that vanishes without closing the connection would keep its place in the pool.
const socketWithTimeout = (millis: number) => () => {
  const socket = new Socket()
  return socket.setTimeout(millis, () => socket.destroy(new Error(`the server was silent for ${millis} ms`)))
}

const faultInUrl = (url: string): string | undefined => {
  if (!wellFormedUrl.test(url)) {
    return "expected a URL like postgres://user:password@host:5432/database, with each part percent-encoded"
  }
  const parameters = new URLSearchParams(url.match(/\?.*/)?.[0])
  const ignored = ["schema", "search_path", "currentSchema"].find((name) => parameters.has(name))
  return (
    ignored && `the driver ignores ?${ignored}=. To use the schema agents, write ?options=-c%20search_path%3Dagents`
  )
}

// The driver verifies the certificate even under sslmode=require, so a URL that psql accepts can fail.
const withAdvice = (cause: unknown): unknown =>
  cause instanceof Error && /certificate/i.test(cause.message)
    ? `${cause.message}. Add ?sslmode=verify-full&sslrootcert=<file> to trust the server's authority, ` +
      "or ?uselibpqcompat=true&sslmode=require to encrypt without verifying"
    : cause

export const layerClient = (options: ClientOptions): Layer.Layer<PgClient.PgClient | SqlClient, StoreError> => {
  const url = typeof options.url === "string" ? Redacted.make(options.url) : options.url
  const fault = faultInUrl(Redacted.value(url))
  if (fault !== undefined) return Layer.fail(storeError(label, "open", fault))
  const timeout = timeoutMillis(options)
  return PgClient.layer({
    url,
    maxConnections: options.maxConnections,
    connectTimeout: timeout,
    stream: socketWithTimeout(timeout),
    applicationName: "effect-harness"
  }).pipe(Layer.mapError((error) => storeError(label, "open", withAdvice(error.cause))))
}
