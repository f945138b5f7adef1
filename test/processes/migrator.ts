// A process that migrates a database when its parent says so, and can be killed in the middle of the transaction.
import { PgClient } from "@effect/sql-pg"
import { Effect, Redacted } from "effect"
import type { Database } from "../../src/store/sql/Database.js"
import { migrate } from "../../src/store/sql/migrations/migrate.js"
import * as Postgres from "../../src/store/sql/postgres.js"
import { makeConnections } from "../../src/store/sql/postgresConnections.js"
import * as Sqlite from "../../src/store/sql/sqlite.js"
import { connect } from "../../src/store/sql/sqliteConnection.js"

export interface Order {
  /** A file name or a PostgreSQL URL. */
  readonly location: string
  /** Dies after this many of the migration's statements, if it has as many. */
  readonly diesAfter?: number
}

const die = () => process.kill(process.pid, "SIGKILL")

const migrateDying = (database: Database, diesAfter: number, die: (done: Array<string>) => Promise<unknown>) =>
  migrate({
    ...database,
    changeSchema: async (statements) => {
      await (diesAfter > statements.length ? database.changeSchema(statements) : die(statements.slice(0, diesAfter)))
    }
  })

const onSqlite = async (filename: string, diesAfter: number) => {
  const connection = await connect(filename, 60_000)
  await migrateDying(Sqlite.makeDatabase("SQLite", connection), diesAfter, async (done) => {
    // With so small a cache, the unfinished work is on the disk.
    connection.exec("PRAGMA store.cache_size = 1")
    connection.transaction(() => [connection.exec(done.join(";")), die()])
  })
  connection.close()
}

const onPostgres = (url: string, diesAfter: number) =>
  Effect.flatMap(PgClient.PgClient, (client) => {
    const database = Postgres.makeDatabase(makeConnections(client, 600_000), 1_000)
    const asleep = `SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query LIKE '%-- ${process.pid}'`
    return Effect.promise(() =>
      migrateDying(database, diesAfter, async (done) => {
        void database.changeSchema([...done, `SELECT pg_sleep(600) -- ${process.pid}`])
        while ((await database.read({ sql: asleep, values: [] })).length === 0);
        die()
      })
    )
  }).pipe(Effect.provide(PgClient.layer({ url: Redacted.make(url) })), Effect.runPromise)

process.once("message", async ({ location, diesAfter = Number.POSITIVE_INFINITY }: Order) => {
  await (location.startsWith("postgres://") ? onPostgres : onSqlite)(location, diesAfter)
  process.exit(0)
})
process.send?.("ready")
