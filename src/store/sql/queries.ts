import type { RunKey } from "../../contract/Identity.js"
import { idDigest } from "../idDigest.js"
import type { ListQuery, Removal, Service } from "../RunStore.js"
import type { Dialect, Query, Value } from "./Database.js"
import { entryColumns, noEntry, noRow, selectRow } from "./rows.js"
import {
  entries,
  forFilteredPages,
  forPlainPages,
  isInInbox,
  isOpen,
  isPrunable,
  nextTry,
  openStatuses,
  runs,
  sessionOwner,
  usedIds
} from "./schema.js"

// Databases refuse or cut text at NUL, and fold every lone surrogate into one character, which would merge two tenants.
export const isStorable = (text: string): boolean => !/[\0\p{Cs}]/u.test(text)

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

const allOf = (...conditions: ReadonlyArray<string | false>) => conditions.filter(Boolean).join(" AND ")

export const count = (value: number): number => Math.max(0, Math.min(Math.floor(value), 2 ** 31 - 1))

export const hasKey = (bind: Bind, key: RunKey): string =>
  `tenant_id = ${bind(key.tenantId)} AND run_id = ${bind(key.runId)}`

export const ofAgents = (bind: Bind, agents: ReadonlyArray<string>): string =>
  `agent IN (${["NULL", ...agents.map(bind)].join(", ")})`

const ownedBy = (bind: Bind, actorId: string | null) => `${sessionOwner()} = ${bind(actorId ?? "")}`

// One statement reads from one snapshot. A join would repeat the row beside every entry.
const withEntries = (dialect: Dialect, choice: string, from: string) =>
  `WITH chosen AS (SELECT * FROM ${runs} WHERE ${choice})
   SELECT id, ${noEntry}, ${selectRow} FROM chosen
   UNION ALL
   SELECT run, ${entryColumns}, ${noRow} FROM ${entries}
   WHERE ${dialect.oneOf("run", "SELECT id FROM chosen")} AND sequence >= ${from}`

export const load = (dialect: Dialect, key: RunKey, from: number): Query =>
  query((bind) => withEntries(dialect, hasKey(bind, key), bind(count(from))))

export const loadSession = (
  dialect: Dialect,
  { tenantId, sessionId, actorId, before, limit }: Parameters<Service["loadSession"]>[0]
): Query =>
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
    return withEntries(dialect, `${choice} ORDER BY id DESC LIMIT ${bind(count(limit))}`, "0")
  })

// `column || ''` and `column + 0` hide a condition from the planner, which leaves it the one narrowest index.
export const list = ({ tenantId, sessionId, actorId, status, pending, after, limit }: ListQuery): Query =>
  query((bind) => {
    const isFiltered = sessionId !== undefined || status !== undefined
    const filter = allOf(
      `tenant_id = ${bind(tenantId)}`,
      isFiltered ? forFilteredPages : pending !== true && forPlainPages,
      sessionId !== undefined && `session_id = ${bind(sessionId)}`,
      status !== undefined && `${sessionId === undefined ? "status" : "status || ''"} = ${bind(status)}`,
      actorId !== undefined && `actor_id || '' = ${bind(actorId)}`,
      pending === true && (isFiltered ? "(pending + 0 > 0 OR stalled || '' IS NOT NULL)" : isInInbox),
      after !== undefined && `(created_at, run_id) < (${bind(after.createdAt)}, ${bind(after.runId)})`
    )
    return `SELECT ${selectRow} FROM ${runs} WHERE ${filter}
      ORDER BY created_at DESC, run_id DESC LIMIT ${bind(count(limit))}`
  })

export const due = (dialect: Dialect, { now, limit, agents, after }: Parameters<Service["due"]>[0]): Query =>
  query((bind) => {
    const from = after?.setback?.retryAt ?? after?.dueAt ?? 0
    const filter = allOf(
      `${nextTry} <= ${bind(now)}`,
      agents !== undefined && ofAgents(bind, agents),
      after !== undefined && dialect.needsPlainBound === true && `${nextTry} >= ${bind(from)}`,
      after !== undefined &&
        `(${nextTry}, tenant_id, run_id) > (${bind(from)}, ${bind(after.tenantId)}, ${bind(after.runId)})`
    )
    return `SELECT ${selectRow} FROM ${runs} WHERE ${filter}
      ORDER BY ${nextTry}, tenant_id, run_id LIMIT ${bind(count(limit))}`
  })

/** One row: whether the id is among the used ones, and the run's length and time of creation, or NULL. */
export const position = (key: RunKey): Query =>
  query(
    (bind) => `SELECT used, length, created_at FROM (
        SELECT COUNT(*) AS used FROM ${usedIds} WHERE tenant_id = ${bind(key.tenantId)} AND digest = ${bind(idDigest(key))}
      ) ids LEFT JOIN ${runs} ON ${hasKey(bind, key)}`
  )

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

const isNarrow = ({ runId, sessionId }: Removal) => runId !== undefined || sessionId !== undefined

const selectedBy = (bind: Bind, { tenantId, runId, sessionId, actorId, updatedBefore }: Removal) =>
  allOf(
    `tenant_id = ${bind(tenantId)}`,
    runId !== undefined && `run_id = ${bind(runId)}`,
    sessionId !== undefined && `session_id = ${bind(sessionId)}`,
    actorId !== undefined && ownedBy(bind, actorId),
    updatedBefore !== undefined && `updated_at < ${bind(updatedBefore)}`
  )

/** Deletes up to `limit` matching runs, and gives their keys. The entries go with them. */
export const remove = (dialect: Dialect, removal: Removal, limit: number): Query =>
  query((bind) => {
    const anyStatus = !isNarrow(removal) && forPlainPages
    const isClosed = `${isNarrow(removal) ? `status NOT IN ${openStatuses}` : isPrunable} AND pending = 0`
    const filter = allOf(selectedBy(bind, removal), removal.includeOpen === true ? anyStatus : isClosed)
    return `DELETE FROM ${runs}
      WHERE ${dialect.oneOf("id", `SELECT id FROM ${runs} WHERE ${filter} LIMIT ${limit} ${dialect.lockRows}`)}
      RETURNING tenant_id, run_id`
  })

/** Counts the matching runs that are open, or have ended with something pending. Each kind has an index. */
export const countSpared = (removal: Removal): Query =>
  query((bind) => {
    const counted = `SELECT COUNT(*) FROM ${runs} WHERE ${selectedBy(bind, removal)}`
    return isNarrow(removal)
      ? `${counted} AND (status || '' IN ${openStatuses} OR pending + 0 > 0)`
      : `SELECT (${counted} AND ${isOpen} AND ${forFilteredPages}) + (${counted} AND pending > 0 AND NOT ${isOpen})`
  })

/** Frees up to `limit` of a tenant's used ids, and gives a row for each. */
export const freeIds = (dialect: Dialect, tenantId: string, limit: number): Query =>
  query((bind) => {
    const ofTenant = `FROM ${usedIds} WHERE tenant_id = ${bind(tenantId)}`
    return `DELETE ${ofTenant} AND ${dialect.oneOf("digest", `SELECT digest ${ofTenant} LIMIT ${limit}`)} RETURNING 1`
  })

/** Whether the run `r` may take a status: an ended run cannot open again while another one holds its session. */
export const mayTakeStatus = (status: string): string =>
  `(r.${isOpen} OR ${status} NOT IN ${openStatuses} OR NOT EXISTS (
    SELECT 1 FROM ${runs} WHERE tenant_id = r.tenant_id AND session_id = r.session_id
      AND ${sessionOwner()} = ${sessionOwner("r.")} AND ${isOpen}))`
