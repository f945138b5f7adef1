import { once } from "node:events"
import { afterAll, describe, expect, it } from "vitest"
import { lastOfSchema1, postgresDatabases, sqliteDatabases } from "../fixtures/databases.js"
import { processesOf } from "../store/processes.js"
import { temporaryFiles } from "../store/support.js"
import { startPostgres } from "../support/postgres.js"
import type { Order } from "./migrator.js"

// By default the server would finish the work of a client that has died, which tests less.
const server = await startPostgres({ client_connection_check_interval: 20, track_activity_query_size: 16_384 })
afterAll(server.stop)

const spawn = processesOf(new URL("migrator.ts", import.meta.url))

/** Gives each process the order once all are ready, and says how each one ended. */
const migrateIn = async (count: number, order: Order): Promise<Array<number | string>> => {
  const children = Array.from({ length: count }, () => spawn())
  await Promise.all(children.map((child) => once(child, "message")))
  for (const child of children) child.send(order)
  return (await Promise.all(children.map((child) => once(child, "exit")))).map(([code, signal]) => code ?? signal)
}

describe.each([
  ["SQLite", sqliteDatabases(temporaryFiles())],
  ["PostgreSQL", postgresDatabases(server)]
])("a migration on %s", (_, { create, sql, selectSchema }) => {
  const contentsOf = async (location: string): Promise<Array<string>> => {
    const tables = ["runs", "entries", "migrations"].map((name) => `effect_harness_${name}`)
    const rows = await Promise.all(tables.map((table) => sql(location, `SELECT * FROM ${table}`)))
    return [await sql(location, selectSchema), ...rows.flatMap((text) => text.split("\n").sort())]
  }

  const undisturbed = async (): Promise<Array<string>> => {
    const location = await create(lastOfSchema1)
    expect(await migrateIn(1, { location })).toEqual([0])
    return contentsOf(location)
  }

  it("that is killed after each of its statements in turn changes nothing, and then goes through", async () => {
    const location = await create(lastOfSchema1)
    const before = await contentsOf(location)
    let kills = 0
    while ((await migrateIn(1, { location, diesAfter: kills + 1 }))[0] === "SIGKILL") {
      kills++
      expect(await contentsOf(location)).toEqual(before)
    }
    expect(kills).toBeGreaterThanOrEqual(10)
    expect(await contentsOf(location)).not.toEqual(before)
    expect(await contentsOf(location)).toEqual(await undisturbed())
  })

  it("that 16 processes run at once ends as it does in one", async () => {
    const location = await create(lastOfSchema1)
    expect(await migrateIn(16, { location })).toEqual(Array(16).fill(0))
    expect(await contentsOf(location)).toEqual(await undisturbed())
  })
})
