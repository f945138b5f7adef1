import type { RunKey } from "../../contract/Identity.js"
import type { Postponement, Service, SlotRequest } from "../RunStore.js"
import type { Columns, Database, Dialect, Query, Value } from "./Database.js"
import { count, hasKey, ofAgents, query, tableOf, updateRuns } from "./queries.js"
import { setbackValues } from "./rows.js"
import { entries, isQueued, runs, slots } from "./schema.js"

/** One real commit, to a row that is no tenant's, and two that only show the right to write. */
export const probes: ReadonlyArray<Query> = [
  `INSERT INTO ${slots} AS s (tenant_id, slot, run_id, held_until) VALUES ('', 0, '', 0)
    ON CONFLICT (tenant_id, slot) DO UPDATE SET held_until = s.held_until + 1 RETURNING 1`,
  `UPDATE ${runs} SET seal = seal WHERE id = 0 RETURNING 1`,
  `INSERT INTO ${entries} SELECT * FROM ${entries} WHERE run = 0 RETURNING 1`
].map((sql) => ({ sql, values: [] }))

const postponementTypes: Columns = {
  tenant: "text",
  name: "text",
  seen_length: "numeric",
  seen_retry_at: "float8",
  new_retry_at: "float8",
  new_tries: "integer",
  new_crashes: "integer",
  new_stalled: "text"
}

/** Gives the key of each run that it changed. */
export const postpone = (dialect: Dialect, changes: ReadonlyArray<Postponement>): Query =>
  query((bind) => {
    const rows = changes.map(({ row, setback }) => [
      row.tenantId,
      row.runId,
      row.length,
      row.setback?.retryAt ?? null,
      ...setbackValues(setback)
    ])
    return updateRuns(
      dialect,
      tableOf(dialect, bind, postponementTypes, rows),
      "retry_at = new_retry_at, tries = new_tries, crashes = new_crashes, stalled = new_stalled",
      "length = seen_length AND retry_at IS NOT DISTINCT FROM seen_retry_at"
    )
  })

export const queue = ({ tenantId, agents, limit }: Parameters<Service["queue"]>[0]): Query =>
  query(
    (bind) => `SELECT run_id FROM ${runs}
      WHERE tenant_id = ${bind(tenantId)} AND ${isQueued} AND retry_at IS NULL AND ${ofAgents(bind, agents)}
      ORDER BY id LIMIT ${bind(count(limit))}`
  )

export const queueLengths = (tenantId: string | undefined): Query =>
  query((bind) => {
    const ofTenant = tenantId === undefined ? "" : `AND tenant_id = ${bind(tenantId)}`
    return `SELECT tenant_id, COUNT(*) FROM ${runs} WHERE ${isQueued} ${ofTenant} GROUP BY tenant_id`
  })

export const releaseSlot = (key: RunKey, until: number): Query =>
  query((bind) => `DELETE FROM ${slots} WHERE ${hasKey(bind, key)} AND held_until = ${bind(until)} RETURNING 1`)

/** Whether the slot `s` is held, as `SlotRequest` defines it. */
const isHeld = (now: string): string =>
  `COALESCE(
    (SELECT (owner IS NOT NULL AND COALESCE(due_at, 0) > ${now})
        OR (owner IS NOT DISTINCT FROM owner_before AND held_until > ${now})
      FROM ${runs} WHERE tenant_id = s.tenant_id AND run_id = s.run_id),
    held_until > ${now})`

const slotsOf = ({ tenantId, now }: SlotRequest): Query =>
  query(
    (bind) => `SELECT slot, run_id, CASE WHEN ${isHeld(bind(now))} THEN 1 END
      FROM ${slots} s WHERE tenant_id = ${bind(tenantId)}`
  )

const freeLapsed = ({ tenantId, now }: SlotRequest): Query =>
  query(
    (bind) => `DELETE FROM ${slots} AS s WHERE tenant_id = ${bind(tenantId)} AND NOT ${isHeld(bind(now))} RETURNING 1`
  )

const fill = (dialect: Dialect, { tenantId, until }: SlotRequest, pairs: ReadonlyArray<[number, string]>): Query =>
  query((bind) => {
    const rows = pairs.map((pair) => [tenantId, ...pair, until])
    // Without a WHERE, SQLite would read ON as the start of a join's condition.
    return `INSERT INTO ${slots} (tenant_id, slot, run_id, held_until, owner_before)
      SELECT given.*, (SELECT owner FROM ${runs} WHERE tenant_id = tenant AND run_id = name)
      FROM ${tableOf(dialect, bind, { tenant: "text", slot: "integer", name: "text", held_until: "float8" }, rows)} given
      WHERE TRUE ON CONFLICT DO NOTHING RETURNING run_id`
  })

/**
 * Slots are numbered from 0 to below the limit, so their primary key keeps the count with no lock. Whoever loses a
 * number to another process looks again. A tenant that is full costs one read.
 */
export const takeSlots = async ({ dialect, read, write }: Database, request: SlotRequest): Promise<Array<string>> => {
  const granted = new Set<Value | undefined>()
  while (true) {
    const taken = await read(slotsOf(request))
    if (taken.some(([, , held]) => held === null) && (await write(freeLapsed(request))).length > 0) continue
    const numbers = new Set(taken.map(([slot]) => Number(slot)))
    const holders = new Set([...granted, ...taken.map(([, runId]) => runId)])
    let slot = -1
    const pairs = request.runIds
      .filter((runId) => !holders.has(runId))
      .slice(0, Math.max(0, request.limit - taken.length))
      .map((runId): [number, string] => {
        while (numbers.has(++slot));
        return [slot, runId]
      })
    const won = pairs.length === 0 ? [] : await write(fill(dialect, request, pairs))
    for (const [runId] of won) granted.add(runId)
    if (won.length === pairs.length) return request.runIds.filter((runId) => granted.has(runId))
  }
}
