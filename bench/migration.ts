// How long does a database of 100,000 runs take to migrate from SQL schema 1? Run with `npm run bench:migration`.
import { strictEqual } from "node:assert"
import { mkdtempSync, rmSync } from "node:fs"
import { loadavg, tmpdir } from "node:os"
import { join } from "node:path"
import { Effect, Layer } from "effect"
import { type Databases, lastOfSchema1, postgresDatabases, sqliteDatabases } from "../test/fixtures/databases.js"
import { startPostgres } from "../test/support/postgres.js"

const count = 100_000

// Copies of stored runs: in each hundred, 90 succeeded, 5 failed, 4 wait and one was cancelled with an uncertain write.
// Sessions have four runs, and one in ten has several actors. The copies do not verify, which a migration never asks.
const copies = `WITH RECURSIVE numbers (n) AS (SELECT 1000 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${count + 999}),
  copies AS (
    SELECT n, r.* FROM numbers JOIN effect_harness_runs r ON r.tenant_id <> 'unkeyed' AND r.run_id = CASE
      WHEN n % 100 = 0 THEN 'cancelled-in-doubt' WHEN n % 25 = 1 THEN 'undecided' WHEN n % 20 = 2 THEN 'failed'
      ELSE 'succeeded' END
  )`

const fill = [
  `${copies} INSERT INTO effect_harness_runs
    (tenant_id, run_id, agent, actor_id, session_id, status, length, seal, pending, created_at, updated_at, due_at)
    SELECT 'acme', 'run-' || n, agent, CASE WHEN n % 40 = 3 THEN 'kim' ELSE 'sam' END, 'session-' || (n / 4), status,
      length, seal, pending, created_at + n, updated_at + n, due_at FROM copies`,
  `${copies} INSERT INTO effect_harness_entries
    SELECT copy.id, sequence, format, key_id, hash, body FROM copies
    JOIN effect_harness_runs copy ON copy.tenant_id = 'acme' AND copy.run_id = 'run-' || n
    JOIN effect_harness_entries ON run = copies.id ORDER BY 1, 2`
]

const measure = async (database: string, { create, layer, sql }: Databases, settle: ReadonlyArray<string> = []) => {
  const location = await create(lastOfSchema1)
  for (const statement of [...fill, ...settle]) await sql(location, statement)
  const start = performance.now()
  await Effect.runPromise(Effect.scoped(Layer.build(layer(location))))
  const seconds = ((performance.now() - start) / 1000).toFixed(1)
  const counted = `SELECT COUNT(*) AS runs, SUM(shared_session) AS shared, SUM(pending) AS pending
    FROM effect_harness_runs WHERE tenant_id = 'acme'`
  strictEqual(await sql(location, counted), `${count}|${count / 10}|${count / 20}`)
  const entries = await sql(location, "SELECT COUNT(*) FROM effect_harness_entries")
  console.log(`${database}: ${count} runs, ${entries} entries, ${seconds} s, load average ${loadavg()[0]}`)
}

const folder = mkdtempSync(join(tmpdir(), "effect-harness-migration-"))
const server = await startPostgres()
try {
  await measure(
    "SQLite",
    sqliteDatabases(() => join(folder, "runs.db"))
  )
  await measure("PostgreSQL", postgresDatabases(server), ["VACUUM ANALYZE"])
} finally {
  rmSync(folder, { recursive: true })
  await server.stop()
}
