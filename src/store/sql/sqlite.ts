import { idDigest } from "../idDigest.js"
import type { Append } from "../RunStore.js"
import type { Database, Dialect, Query, Rows, Written } from "./Database.js"
import { groupCommit } from "./groupCommit.js"
import { toKey } from "./rows.js"
import { usedIds } from "./schema.js"
import { appendAll } from "./sqliteAppend.js"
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

type Job = Append | (() => unknown)

/** Jobs that share a commit are concurrent, so any order is right. The appends go first, and together. */
const perform = (connection: Connection, jobs: ReadonlyArray<Job>): Array<unknown> => {
  const appends = jobs.filter((job) => typeof job !== "function")
  const written = (appends.length > 0 ? appendAll(connection, appends) : []).values()
  return jobs.map((job) => (typeof job === "function" ? job() : written.next().value))
}

export const makeDatabase = (label: string, connection: Connection): Database => {
  const enqueue = groupCommit<Job, unknown>({
    commit: (jobs) => connection.whenUnlocked(() => connection.transaction(() => perform(connection, jobs))),
    isWorthSplitting: (error) => !isLocked(error)
  })
  const inSharedCommit = <A>(job: () => A) => enqueue(job) as Promise<A>

  return {
    label,
    dialect,
    read: (query) => connection.whenUnlocked(() => connection.all(query)),
    write: (query) => inSharedCommit(() => connection.all(query)),
    append: (request) => enqueue(request) as Promise<Written>,
    writeAll: (queries) => inSharedCommit(() => queries.map(connection.all)),
    remove: (queries) => inSharedCommit(() => queries.map((query) => remove(connection, query))),
    changeSchema: (statements) => inSharedCommit(() => connection.exec(statements.join(";\n")))
  }
}
