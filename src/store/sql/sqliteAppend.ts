import { idDigest } from "../idDigest.js"
import type { Append, UsageCounter } from "../RunStore.js"
import { addUsageOf } from "../usage.js"
import { addUsage, checkTypes, checkValues, levelBefore, usageTypes, usageValues } from "./counters.js"
import type { Value, Written } from "./Database.js"
import { mayTakeStatus } from "./queries.js"
import { entryColumns, entryValues, rowColumns, rowValues, setbackValues } from "./rows.js"
import { counters, deliveries, entries, holds, labels, runs, subscriptions, usedIds } from "./schema.js"
import type { Connection } from "./sqliteConnection.js"

const createRun = `INSERT INTO ${runs} (${rowColumns.join(", ")}) VALUES (${rowColumns.map(() => "?").join(", ")})
  ON CONFLICT DO NOTHING RETURNING id`

// To look first costs less than an UPDATE with RETURNING, which makes a temporary table.
const findExpected = `SELECT id, status = $5 AND pending = $6 AND queued = $7 AND retry_at IS NULL FROM ${runs} r
  WHERE tenant_id = $1 AND run_id = $2 AND length = $3 AND created_at + 0 = $4 AND ${mayTakeStatus("$5")}`

// SQLite rewrites every index on a column that is SET, changed or not. Most appends keep their status.
const advance = "length = ?, seal = ?, updated_at = ?, owner = ?, due_at = ?, pending_entries = ?, summary = ?"
const advanceRun = `UPDATE ${runs} SET ${advance} WHERE id = ?`
const changeRun = `UPDATE ${runs}
  SET ${advance}, status = ?, pending = ?, queued = ?, retry_at = ?, tries = ?, crashes = ?, stalled = ? WHERE id = ?`

const insertEntry = `INSERT INTO ${entries} (run, ${entryColumns}) VALUES (?, ?, ?, ?, ?, ?)`

const findUsedId = `SELECT 1 FROM ${usedIds} WHERE tenant_id = ? AND digest = ?`
const findRun = `SELECT 1 FROM ${runs} WHERE tenant_id = ? AND run_id = ?`
const insertLabel = `INSERT INTO ${labels} (run, label, tenant_id, created_at, run_id) VALUES (?, ?, ?, ?, ?)`

const isOverQuota = `SELECT 1 FROM (SELECT ${Object.keys(checkTypes).map((name) => `? AS ${name}`)}) t
  WHERE ${levelBefore} > t.room`
const addToCounter = `INSERT INTO ${counters} (tenant_id, counter, used) VALUES (?, ?, ?)
  ON CONFLICT DO UPDATE SET used = used + excluded.used`
const setHold = `INSERT OR REPLACE INTO ${holds} (run, counter, tenant_id, amount) VALUES (?, ?, ?, ?)`
const dropHold = `DELETE FROM ${holds} WHERE run = ? AND counter = ?`
const countUsage = addUsage(`VALUES (${Object.keys(usageTypes).map(() => "?")}, 0)`)

const anySubscription = `SELECT 1 FROM ${subscriptions} LIMIT 1`
const queueDeliveries = `INSERT INTO ${deliveries} (subscription, run, tenant_id, run_id, sequence, due_at)
  SELECT name, ?, ?, ?, ?, ? FROM ${subscriptions} WHERE kinds IS NULL OR ? IN (SELECT value FROM json_each(kinds))`

const writeRow = (connection: Connection, { row, expected }: Append): Value | undefined => {
  if (expected === 0) {
    const isUsed = connection.first(findUsedId, [row.tenantId, idDigest(row)]) !== undefined
    const isOrphan = row.rootId !== null && connection.first(findRun, [row.tenantId, row.rootId]) === undefined
    return isUsed || isOrphan ? undefined : connection.first(createRun, rowValues(row))?.[0]
  }
  const standing = [row.status, row.pending, Number(row.queued)]
  const [id, isSameStanding] =
    connection.first(findExpected, [row.tenantId, row.runId, expected, row.createdAt, ...standing]) ?? []
  if (id === undefined) return undefined
  const advanced = [row.length, row.seal, row.updatedAt, row.owner, row.dueAt, row.pendingEntries, row.summary]
  if (isSameStanding && row.setback === null) connection.run(advanceRun, [...advanced, id])
  else connection.run(changeRun, [...advanced, ...standing, ...setbackValues(row.setback), id])
  return id
}

const append = (connection: Connection, request: Append, isHeard: boolean): Written => {
  const { row, kinds, tallies = [] } = request
  const { tenantId, runId } = row
  for (const tally of tallies) {
    if (tally.max !== undefined && connection.first(isOverQuota, checkValues(row, tally, tally.max)))
      return "over_quota"
  }
  const id = writeRow(connection, request)
  if (id === undefined) return "refused"
  for (const [at, entry] of request.entries.entries()) {
    connection.run(insertEntry, [id, ...entryValues(entry)])
    if (isHeard && kinds)
      connection.run(queueDeliveries, [id, tenantId, runId, entry.sequence, row.updatedAt, kinds[at] ?? null])
  }
  for (const label of request.labels ?? []) connection.run(insertLabel, [id, label, tenantId, row.createdAt, runId])
  for (const { counter, amount, hold } of tallies) {
    connection.run(addToCounter, [tenantId, counter, amount])
    if (hold === 0) connection.run(dropHold, [id, counter])
    else if (hold !== undefined) connection.run(setHold, [id, counter, tenantId, hold])
  }
  return "appended"
}

/** It runs within a transaction that holds the write lock, so nothing changes between its checks and its writes. */
export const appendAll = (connection: Connection, requests: ReadonlyArray<Append>): Array<Written> => {
  const isHeard = connection.first(anySubscription, []) !== undefined
  const results = requests.map((request) => append(connection, request, isHeard))
  const totals = new Map<string, UsageCounter>()
  for (const [at, request] of requests.entries()) if (results[at] === "appended") addUsageOf(request, totals)
  for (const counter of totals.values()) connection.run(countUsage, usageValues(counter))
  return results
}
