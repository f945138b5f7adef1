import * as Reactivity from "@effect/experimental/Reactivity"
import * as SqlClient from "@effect/sql/SqlClient"
import type { Connection } from "@effect/sql/SqlConnection"
import * as PgClient from "@effect/sql-pg/PgClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type { StoreError } from "../contract/StoreError.js"
import { layerClient } from "../store/sql/postgresClient.js"
import type { Settings } from "./settings.js"

/** The engine keeps one for its heartbeat, and another is held while it creates its tables. */
const CONNECTIONS = 5

/** Adds to the server settings that a URL asks for. */
const withServerSettings = (url: Redacted.Redacted | string, settings: Record<string, string | number>) => {
  const [address, ...query] = (typeof url === "string" ? url : Redacted.value(url)).split("?")
  const parameters = new URLSearchParams(query.join("?"))
  const flags = Object.entries(settings).map(([name, value]) => `-c ${name}=${value}`)
  parameters.set("options", [...parameters.getAll("options"), ...flags].join(" "))
  return Redacted.make(`${address}?${parameters}`)
}

// Like a parameter, a quoted literal takes its type from where it stands. With E, no server setting changes its reading.
const literal = (value: unknown): string =>
  value === null || value === undefined ? "NULL" : ` E'${String(value).replace(/['\\]/g, "$&$&")}'`

const inline = (sql: string, values: ReadonlyArray<unknown>): string =>
  values.length === 0 ? sql : sql.replace(/\$(\d+)/g, (_, place) => literal(values[place - 1]))

/**
 * A statement with parameters is several messages, and between them the server holds its locks under no timeout. One
 * with none is a single message. The engine's values are only ids and times, so the server's log may see them.
 */
const inSingleMessages = (connection: Connection): Connection => ({
  execute: (sql, values, transform) => connection.execute(inline(sql, values), [], transform),
  executeUnprepared: (sql, values, transform) => connection.execute(inline(sql, values), [], transform),
  executeRaw: (sql, values) => connection.executeRaw(inline(sql, values), []),
  executeValues: (sql, values) => connection.executeValues(inline(sql, values), []),
  executeStream: (...statement) => connection.executeStream(...statement)
})

const makeClient = Effect.flatMap(PgClient.PgClient, ({ reserve }) =>
  SqlClient.make({
    // A reservation that is interrupted loses its connection to the pool, so it is left to finish in the background.
    acquirer: reserve.pipe(Effect.uninterruptible, Effect.disconnect, Effect.map(inSingleMessages)),
    compiler: PgClient.makeCompiler(),
    spanAttributes: []
  })
)

/** The engine's own pool, so that it and the journal never queue behind each other. */
export const layerPool = ({ store, failoverAfter }: Settings): Layer.Layer<SqlClient.SqlClient, StoreError> =>
  Layer.provide(Layer.effect(SqlClient.SqlClient, makeClient), [
    Reactivity.layer,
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
  ])
