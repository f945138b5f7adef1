import type { RunKey } from "../../contract/Identity.js"
import type { Postponement, Service, SlotRequest } from "../RunStore.js"
import type { Database, Dialect, Query, Value } from "./Database.js"
import { type Bind, checkStorable, count, hasKey, ofAgents, query } from "./queries.js"
import { setbackValues } from "./rows.js"
import { entries, isQueued, runs, slots } from "./schema.js"

/** One real commit, to a row that is no tenant's, and two that only show the right to write. */
export const probes: ReadonlyArray<Query> = [
  `INSERT INTO ${slots} AS s (tenant_id, slot, run_id, held_until) VALUES ('', 0, '', 0)
    ON CONFLICT (tenant_id, slot) DO UPDATE SET held_until = s.held_until + 1 RETURNING 1`,
  `UPDATE ${runs} SET seal = seal WHERE id = 0 RETURNING 1`,
  `INSERT INTO ${entries} SELECT * FROM ${entries} WHERE run = 0 RETURNING 1`
].map((sql) => ({ sql, values: [] }))

const table = (dialect: Dialect, bind: Bind, rows: ReadonlyArray<ReadonlyArray<Value>>): string => {
  for (const value of rows.flat()) checkStorable(value)
  return dialect.elements(bind(JSON.stringify(rows)))
}

const integer = (place: number): string => `CAST(value ->> ${place} AS INTEGER)`
const time = ({ types }: Dialect, place: number): string => `CAST(value ->> ${place} AS ${types.time})`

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
    return `WITH changes AS MATERIALIZED (
        SELECT value, (SELECT id FROM ${runs} WHERE tenant_id = value ->> 0 AND run_id = value ->> 1) AS run
        FROM ${table(dialect, bind, rows)}
      ) UPDATE ${runs}
      SET retry_at = ${time(dialect, 4)}, tries = ${integer(5)}, crashes = ${integer(6)}, stalled = value ->> 7
      FROM changes WHERE id = run AND ${dialect.oneOf("id", "SELECT run FROM changes")}
        AND length = CAST(value ->> 2 AS NUMERIC) AND retry_at IS NOT DISTINCT FROM ${time(dialect, 3)}
      RETURNING tenant_id, run_id`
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
      SELECT value ->> 0, ${integer(1)}, value ->> 2, ${time(dialect, 3)},
        (SELECT owner FROM ${runs} WHERE tenant_id = value ->> 0 AND run_id = value ->> 2)
      FROM ${table(dialect, bind, rows)} WHERE TRUE ON CONFLICT DO NOTHING RETURNING run_id`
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
