import type { RunKey } from "../../contract/Identity.js"
import { idDigest } from "../idDigest.js"
import type { RunRow, Service } from "../RunStore.js"
import type { Columns, Dialect, Query, Rows, Value } from "./Database.js"
import { boundary, entryColumns, noEntry, noRow, selectPacked, selectRow } from "./rows.js"
import { entries, isOpen, isRoot, nextTry, openStatuses, runs, sessionOwner, usedIds } from "./schema.js"

// Databases refuse or cut text at NUL, and fold every lone surrogate into one character, which would merge two tenants.
export const isStorable = (text: string): boolean => !/[\0\p{Cs}]/u.test(text)

/** For free text, where a changed character does no harm. */
export const madeStorable = (text: string): string => text.replace(/[\0\p{Cs}]/gu, "\ufffd")

export const checkStorable = (value: Value): void => {
  if (typeof value === "string" && !isStorable(value)) throw new Error("an id holds NUL or a lone surrogate")
  // To PostgreSQL every time is before NaN, so a removal would take every run.
  if (Number.isNaN(value)) throw new Error("a time or a count is NaN")
}

export type Bind = (value: Value) => string

export const query = (write: (bind: Bind) => string): Query => {
  const values: Array<Value> = []
  const sql = write((value) => {
    checkStorable(value)
    return `$${values.push(value)}`
  })
  return { sql, values }
}

/** Rows as a table with these columns, sent as one parameter. */
export const tableOf = (dialect: Dialect, bind: Bind, columns: Columns, rows: Rows): string => {
  for (const row of rows) row.forEach(checkStorable)
  const casts = Object.entries(columns).map(([name, type], at) => `CAST(value ->> ${at} AS ${type}) AS ${name}`)
  return `(SELECT ${casts.join(", ")} FROM ${dialect.elements(bind(JSON.stringify(rows)))})`
}

export const allOf = (...conditions: ReadonlyArray<string | false>): string => conditions.filter(Boolean).join(" AND ")

export const count = (value: number): number => Math.max(0, Math.min(Math.floor(value), 2 ** 31 - 1))

export const hasKey = (bind: Bind, key: RunKey): string =>
  `tenant_id = ${bind(key.tenantId)} AND run_id = ${bind(key.runId)}`

export const ofAgents = (bind: Bind, agents: ReadonlyArray<string>): string =>
  `agent IN (${["NULL", ...agents.map(bind)].join(", ")})`

export const ownedBy = (bind: Bind, actorId: string | null): string => `${sessionOwner()} = ${bind(actorId ?? "")}`

// One statement reads from one snapshot. A join would repeat the row beside every entry.
export const withEntries = (dialect: Dialect, choice: string, from: string): string =>
  `WITH chosen AS (SELECT * FROM ${runs} WHERE ${choice})
   SELECT id, ${noEntry}, ${selectRow} FROM chosen
   UNION ALL
   SELECT run, ${entryColumns}, ${noRow} FROM ${entries}
   WHERE ${dialect.oneOf("run", "SELECT id FROM chosen")} AND sequence >= ${from}`

export const load = (dialect: Dialect, key: RunKey, from: number): Query =>
  query((bind) => withEntries(dialect, hasKey(bind, key), bind(count(from))))

/** Newest first. */
export const loadSession = ({
  tenantId,
  sessionId,
  actorId,
  before,
  limit
}: Parameters<Service["loadSession"]>[0]): Query =>
  query((bind) => {
    const inSession = `session_id = ${bind(sessionId)} AND ${ownedBy(bind, actorId)}`
    const choice = allOf(
      `tenant_id = ${bind(tenantId)} AND ${inSession}`,
      before !== undefined &&
        `id < COALESCE(
          (SELECT CASE WHEN ${inSession} THEN id END FROM ${runs}
            WHERE ${hasKey(bind, { tenantId, runId: before })}),
          ${Number.MAX_SAFE_INTEGER})`
    )
    return `SELECT ${selectPacked(bind(boundary))} FROM ${runs} r WHERE ${choice} ORDER BY id DESC LIMIT ${bind(count(limit))}`
  })

export const placeInSession = (key: RunKey): Query =>
  query(
    (bind) => `SELECT (SELECT COUNT(*) FROM ${runs} WHERE tenant_id = r.tenant_id AND session_id = r.session_id
        AND ${sessionOwner()} = ${sessionOwner("r.")} AND id < r.id)
      FROM ${runs} r WHERE ${hasKey(bind, key)} AND session_id || '' IS NOT NULL`
  )

export const due = (dialect: Dialect, { now, limit, agents, after }: Parameters<Service["due"]>[0]): Query =>
  query((bind) => {
    const from = after?.setback?.retryAt ?? after?.dueAt ?? 0
    const filter = allOf(
      `${nextTry} <= ${bind(now)} AND ${isRoot}`,
      agents !== undefined && ofAgents(bind, agents),
      after !== undefined && dialect.needsPlainBound === true && `${nextTry} >= ${bind(from)}`,
      after !== undefined &&
        `(${nextTry}, tenant_id, run_id) > (${bind(from)}, ${bind(after.tenantId)}, ${bind(after.runId)})`
    )
    return `SELECT ${selectRow} FROM ${runs} WHERE ${filter}
      ORDER BY ${nextTry}, tenant_id, run_id LIMIT ${bind(count(limit))}`
  })

/** One row: whether the id is among the used ones or the root is gone, and the run's length and time of creation, or NULL. */
export const position = ({ rootId, ...key }: Pick<RunRow, "tenantId" | "runId" | "rootId">): Query =>
  query((bind) => {
    const orphaned =
      rootId === null ? "0" : `(SELECT 1 - COUNT(*) FROM ${runs} WHERE ${hasKey(bind, { ...key, runId: rootId })})`
    return `SELECT used + ${orphaned}, length, created_at FROM (
        SELECT COUNT(*) AS used FROM ${usedIds} WHERE tenant_id = ${bind(key.tenantId)} AND digest = ${bind(idDigest(key))}
      ) ids LEFT JOIN ${runs} ON ${hasKey(bind, key)}`
  })

/** Gives the position and the length of each run whose length is not the one told. */
export const changedLengths = (
  dialect: Dialect,
  watched: ReadonlyArray<{ readonly key: RunKey; readonly told: number | undefined }>
): Query => ({
  sql: `WITH lengths AS MATERIALIZED (
      SELECT CAST(value ->> 0 AS INTEGER) AS place, CAST(value ->> 1 AS INTEGER) AS told,
        COALESCE((SELECT length FROM ${runs} WHERE tenant_id = value ->> 2 AND run_id = value ->> 3), 0) AS length
      FROM ${dialect.elements("$1")}
    ) SELECT place, length FROM lengths WHERE length <> told`,
  values: [JSON.stringify(watched.map(({ key, told }, place) => [place, told ?? -1, key.tenantId, key.runId]))]
})

export const renewLease = (key: RunKey, owner: number, until: number): Query =>
  query(
    (bind) =>
      `UPDATE ${runs} SET due_at = ${bind(until)}, retry_at = NULL, tries = NULL, crashes = NULL, stalled = NULL
        WHERE ${hasKey(bind, key)} AND owner = ${bind(owner)} RETURNING 1`
  )

/** Whether the run `r` may take a status: an ended run cannot open again while another one holds its session. */
export const mayTakeStatus = (status: string): string =>
  `(r.${isOpen} OR ${status} NOT IN ${openStatuses} OR NOT EXISTS (
    SELECT 1 FROM ${runs} WHERE tenant_id = r.tenant_id AND session_id = r.session_id
      AND ${sessionOwner()} = ${sessionOwner("r.")} AND ${isOpen}))`

/** Updates the runs that the columns `tenant` and `name` of a table point to, and gives the key of each one changed. */
export const updateRuns = (dialect: Dialect, table: string, assignments: string, condition: string): string =>
  `WITH changes AS MATERIALIZED (
    SELECT given.*, (SELECT id FROM ${runs} WHERE tenant_id = tenant AND run_id = name) AS run FROM ${table} given
  ) UPDATE ${runs} SET ${assignments} FROM changes
  WHERE id = run AND ${dialect.oneOf("id", "SELECT run FROM changes")} AND ${condition} RETURNING tenant_id, run_id`
