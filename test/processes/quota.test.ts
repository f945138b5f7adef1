import { once } from "node:events"
import { readFileSync, writeFileSync } from "node:fs"
import { Effect, Layer } from "effect"
import { Audit, Harness } from "effect-harness"
import { afterAll, expect, it } from "vitest"
import { range } from "../../src/testing/storeContract/support.js"
import { postgresDatabases, sqliteDatabases } from "../fixtures/databases.js"
import { processesOf } from "../store/processes.js"
import { temporaryFiles } from "../store/support.js"
import { startPostgres } from "../support/postgres.js"
import type { Order } from "./spender.js"
import { seeded } from "./support.js"

const server = await startPostgres()
afterAll(server.stop)

const newFile = temporaryFiles()
const spawn = processesOf(new URL("spender.ts", import.meta.url))

const processes = Number(process.env.QUOTA_PROCESSES ?? 4)
const runsEach = 25
const killsEach = 2
const seed = process.env.KILL_SEED ?? "1"
const amounts = [13, 40, 100, 7, 65]
// About a third of what the runs would pay.
const max = processes * runsEach * 15

const centsOf = (runIds: ReadonlyArray<string>): number => runIds.reduce((sum, id) => sum + Number.parseInt(id, 10), 0)

const ready = async () => {
  const child = spawn()
  await once(child, "message")
  return async (order: Order): Promise<number | string> => {
    child.send(order)
    const [code, signal] = await once(child, "exit")
    return code ?? signal
  }
}

it.each([
  ["SQLite", sqliteDatabases(newFile)],
  ["PostgreSQL", postgresDatabases(server)]
])(
  `on %s, ${processes} processes that race for a quota and are killed pay no more, and count what they paid`,
  async (name, { create, layer, sql }) => {
    const [location, ledger] = [await create(), newFile()]
    writeFileSync(ledger, "")
    const lanes = range(processes).map((lane) =>
      range(runsEach).map((n) => `${amounts[n % amounts.length]}-${lane * runsEach + n}`)
    )
    const between = seeded(seed)
    // Later on, the quota may let no payment begin.
    const death = (round: number, lane: number): Order["diesAt"] =>
      round === 0 && lane % 2 === 0 ? { of: "payment", point: between(1, 6) } : { of: "append", point: between(15, 50) }
    // All processes of a round begin together. Each takes up the runs that the one before it left.
    for (const round of range(killsEach + 1)) {
      const dies = round < killsEach
      const crew = await Promise.all(lanes.map(ready))
      const ends = lanes.map((runIds, at) =>
        crew[at]?.({ location, ledger, max, runIds, diesAt: dies ? death(round, at) : undefined })
      )
      expect(await Promise.all(ends)).toEqual(lanes.map(() => (dies ? "SIGKILL" : 0)))
    }

    const paid = readFileSync(ledger, "utf8").split("\n").slice(0, -1)
    expect(new Set(paid).size).toBe(paid.length)
    expect(centsOf(paid)).toBeLessThanOrEqual(max)
    expect(centsOf(paid)).toBeGreaterThan(max / 2)
    expect(Number(await sql(location, "SELECT used FROM effect_harness_counters"))).toBe(centsOf(paid))

    const records = await Effect.forEach(lanes.flat(), (runId) => Audit.record({ tenantId: "acme", runId })).pipe(
      Effect.provide(Layer.provide(Harness.layer, layer(location))),
      Effect.runPromise
    )
    expect(new Set(records.map(({ status }) => status))).toEqual(new Set(["succeeded"]))
    const withResult = (status: string) =>
      records.filter(({ calls }) => calls[0]?.result?.status === status).map(({ runId }) => runId)
    expect(withResult("completed").sort()).toEqual(paid.toSorted())
    expect(withResult("denied").length).toBeGreaterThan(records.length / 4)
    const settled = records.flatMap(({ calls }) => calls.flatMap(({ settlements }) => settlements))
    expect(settled.length).toBeGreaterThan(0)
    expect(await server.sql(await server.createDatabase(), "SELECT SUM(deadlocks) FROM pg_stat_database")).toBe("0")
    console.info(
      `${name}: ${records.length} runs, ${processes * killsEach} kills, ${centsOf(paid)} of ${max} cents paid, ` +
        `${withResult("denied").length} refused, ${settled.length} uncertain writes`
    )
  }
)
