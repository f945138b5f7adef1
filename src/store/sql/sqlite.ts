import { idDigest } from "../idDigest.js"
import type { Database, Dialect, Query, Rows } from "./Database.js"
import { groupCommit } from "./groupCommit.js"
import { toKey } from "./rows.js"
import { usedIds } from "./schema.js"
import { append } from "./sqliteAppend.js"
import { type Connection, isLocked, schema } from "./sqliteConnection.js"

export const dialect: Dialect = {
  schema: `${schema}.`,
  tableOptions: "STRICT",
  keyedTableOptions: "STRICT, WITHOUT ROWID",
  types: { serial: "INTEGER PRIMARY KEY", bigint: "INTEGER", name: "TEXT", time: "REAL" },
  countTables: `SELECT COUNT(*) FROM ${schema}.sqlite_schema WHERE name = $1`,
  elements: (parameter) => `json_each(${parameter})`,
  oneOf: (column, select) => `${column} IN (${select})`,
  lockFreeRows: "",
  needsPlainBound: true
}

const keepUsedId = `INSERT INTO ${usedIds} (tenant_id, digest) VALUES (?, ?) ON CONFLICT DO NOTHING`

const remove = (connection: Connection, query: Query): Rows => {
  const removed = connection.all(query)
  for (const key of removed.map(toKey)) connection.run(keepUsedId, [key.tenantId, idDigest(key)])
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
    writeAll: (queries) => inSharedCommit(() => queries.map(connection.all)),
    remove: (queries) => inSharedCommit(() => queries.map((query) => remove(connection, query))),
    changeSchema: (statements) => inSharedCommit(() => connection.exec(statements.join(";\n")))
  }
}
