import { idDigest } from "../idDigest.js"
import type { Append } from "../RunStore.js"
import type { Database, Dialect, Query, Rows, Value } from "./Database.js"
import { groupCommit } from "./groupCommit.js"
import { mayTakeStatus } from "./queries.js"
import { entryColumns, rowColumns, rowValues, setbackValues } from "./rows.js"
import { entries, runs, usedIds } from "./schema.js"
import { type Connection, isLocked, schema } from "./sqliteConnection.js"

export const dialect: Dialect = {
  schema: `${schema}.`,
  tableOptions: "STRICT",
  types: { serial: "INTEGER PRIMARY KEY", bigint: "INTEGER", name: "TEXT", time: "REAL" },
  countTables: `SELECT COUNT(*) FROM ${schema}.sqlite_schema WHERE name = $1`,
  elements: (parameter) => `json_each(${parameter})`,
  oneOf: (column, select) => `${column} IN (${select})`,
  lockRows: "",
  needsPlainBound: true
}

const createRun = `INSERT INTO ${runs} (${rowColumns.join(", ")}) VALUES (${rowColumns.map(() => "?").join(", ")})
  ON CONFLICT DO NOTHING RETURNING id`

const advance = "length = $4, seal = $5, updated_at = $6, owner = $7, due_at = $8, pending_entries = $12"
const isExpected = "tenant_id = $1 AND run_id = $2 AND length = $3 AND created_at + 0 = $11"

// SQLite rewrites every index on a column that is SET, changed or not. Most appends keep their status.
const advanceRun = `UPDATE ${runs} SET ${advance}
  WHERE ${isExpected} AND status || '' = $9 AND pending = $10 AND queued + 0 = $13 AND retry_at IS NULL RETURNING id`
const changeRun = `UPDATE ${runs} AS r
  SET ${advance}, status = $9, pending = $10, queued = $13, retry_at = $14, tries = $15, crashes = $16, stalled = $17
  WHERE ${isExpected} AND ${mayTakeStatus("$9")} RETURNING id`

const insertEntry = `INSERT INTO ${entries} (run, ${entryColumns}) VALUES (?, ?, ?, ?, ?, ?)`

const findUsedId = `SELECT 1 FROM ${usedIds} WHERE tenant_id = ? AND digest = ?`
const keepUsedId = `INSERT INTO ${usedIds} (tenant_id, digest) VALUES (?, ?) ON CONFLICT DO NOTHING`

const writeRow = (connection: Connection, { row, expected }: Append): Value | undefined => {
  if (expected === 0) {
    const isUsed = connection.first(findUsedId, [row.tenantId, idDigest(row)]) !== undefined
    return isUsed ? undefined : connection.first(createRun, rowValues(row))?.[0]
  }
  const { tenantId, runId, length, seal, updatedAt, owner, dueAt, status, pending, createdAt } = row
  const values = [tenantId, runId, expected, length, seal, updatedAt, owner, dueAt, status, pending, createdAt]
  values.push(row.pendingEntries, Number(row.queued))
  const advanced = row.setback === null ? connection.first(advanceRun, values) : undefined
  return (advanced ?? connection.first(changeRun, [...values, ...setbackValues(row.setback)]))?.[0]
}

const append = (connection: Connection, request: Append): boolean => {
  const id = writeRow(connection, request)
  if (id === undefined) return false
  for (const { sequence, format, keyId, hash, body } of request.entries) {
    connection.run(insertEntry, [id, sequence, format, keyId, hash, body])
  }
  return true
}

const remove = (connection: Connection, query: Query): Rows => {
  const removed = connection.all(query)
  for (const [tenant, run] of removed) {
    const key = { tenantId: String(tenant), runId: String(run) }
    connection.run(keepUsedId, [key.tenantId, idDigest(key)])
  }
  return removed
}

export const makeDatabase = (label: string, connection: Connection): Database => {
  const enqueue = groupCommit<() => unknown, unknown>({
    commit: (jobs) => connection.whenUnlocked(() => connection.transaction(() => jobs.map((job) => job()))),
    isWorthSplitting: (error) => !isLocked(error)
  })
  const inSharedCommit = <A>(job: () => A) => enqueue(job) as Promise<A>

  return {
    label,
    dialect,
    read: (query) => connection.whenUnlocked(() => connection.all(query)),
    write: (query) => inSharedCommit(() => connection.all(query)),
    append: (request) => inSharedCommit(() => append(connection, request)),
    remove: (query) => inSharedCommit(() => remove(connection, query)),
    changeSchema: (statements) => inSharedCommit(() => connection.exec(statements.join(";\n")))
  }
}
