import { idDigest } from "../idDigest.js"
import type { Append } from "../RunStore.js"
import { usageCountersOf } from "../usage.js"
import { addUsage, checkTypes, checkValues, levelBefore, usageTypes, usageValues } from "./counters.js"
import type { Value, Written } from "./Database.js"
import { mayTakeStatus } from "./queries.js"
import { entryColumns, entryValues, rowColumns, rowValues, setbackValues } from "./rows.js"
import { counters, deliveries, entries, holds, labels, runs, subscriptions, usedIds } from "./schema.js"
import type { Connection } from "./sqliteConnection.js"

const createRun = `INSERT INTO ${runs} (${rowColumns.join(", ")}) VALUES (${rowColumns.map(() => "?").join(", ")})
  ON CONFLICT DO NOTHING RETURNING id`

const advance = "length = $4, seal = $5, updated_at = $6, owner = $7, due_at = $8, pending_entries = $12, summary = $14"
const isExpected = "tenant_id = $1 AND run_id = $2 AND length = $3 AND created_at + 0 = $11"

// SQLite rewrites every index on a column that is SET, changed or not. Most appends keep their status.
const advanceRun = `UPDATE ${runs} SET ${advance}
  WHERE ${isExpected} AND status || '' = $9 AND pending = $10 AND queued + 0 = $13 AND retry_at IS NULL RETURNING id`
const changeRun = `UPDATE ${runs} AS r
  SET ${advance}, status = $9, pending = $10, queued = $13, retry_at = $15, tries = $16, crashes = $17, stalled = $18
  WHERE ${isExpected} AND ${mayTakeStatus("$9")} RETURNING id`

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
  const { tenantId, runId, length, seal, updatedAt, owner, dueAt, status, pending, createdAt } = row
  const values = [tenantId, runId, expected, length, seal, updatedAt, owner, dueAt, status, pending, createdAt]
  values.push(row.pendingEntries, Number(row.queued), row.summary)
  const advanced = row.setback === null ? connection.first(advanceRun, values) : undefined
  return (advanced ?? connection.first(changeRun, [...values, ...setbackValues(row.setback)]))?.[0]
}

/** It runs within a transaction that holds the write lock, so nothing changes between its checks and its writes. */
export const append = (connection: Connection, request: Append): Written => {
  const { row, kinds, tallies = [] } = request
  const { tenantId, runId } = row
  for (const tally of tallies) {
    if (tally.max !== undefined && connection.first(isOverQuota, checkValues(row, tally, tally.max)))
      return "over_quota"
  }
  const id = writeRow(connection, request)
  if (id === undefined) return "refused"
  const isHeard = kinds !== undefined && connection.first(anySubscription, []) !== undefined
  for (const [at, entry] of request.entries.entries()) {
    connection.run(insertEntry, [id, ...entryValues(entry)])
    if (isHeard)
      connection.run(queueDeliveries, [id, tenantId, runId, entry.sequence, row.updatedAt, kinds[at] ?? null])
  }
  for (const label of request.labels ?? []) connection.run(insertLabel, [id, label, tenantId, row.createdAt, runId])
  for (const { counter, amount, hold } of tallies) {
    connection.run(addToCounter, [tenantId, counter, amount])
    if (hold === 0) connection.run(dropHold, [id, counter])
    else if (hold !== undefined) connection.run(setHold, [id, counter, tenantId, hold])
  }
  for (const counter of usageCountersOf(request)) connection.run(countUsage, usageValues(counter))
  return "appended"
}
