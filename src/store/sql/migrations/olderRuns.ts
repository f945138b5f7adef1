import * as Either from "effect/Either"
import { eventIn } from "../../../lifecycle/format.js"
import { pendingOf } from "../../../lifecycle/pending.js"
import { isFinal } from "../../../lifecycle/State.js"
import { fold } from "../../../lifecycle/transition.js"
import { labelsOf, spendingIn, summaryOf, writesIn } from "../../indexing.js"
import type { StoredRun } from "../../RunStore.js"
import { amountNames, usageCountersOf } from "../../usage.js"
import { addUsage, usageKeyColumns, usageSums, usageTypes, usageValues } from "../counters.js"
import type { Columns, Database, Dialect, Query, Rows } from "../Database.js"
import { type Bind, query, tableOf } from "../queries.js"
import { boundary, selectPacked, unpack } from "../rows.js"
import { labels, runs, toBeIndexed } from "../schema.js"
import { unseen } from "../search.js"

const runsPerPart = 200

interface Indexed {
  readonly summary: string | null
  readonly pending: number
  readonly labels: ReadonlyArray<string>
  readonly usage: Rows
}

/** Throws on a journal that cannot be read. */
const derive = ({ row, entries }: StoredRun): Indexed => {
  const events = entries.map(({ body, sequence }) => eventIn(body, row.runId, sequence))
  const state = Either.getOrThrow(fold(events))
  const spending = spendingIn(events, 0, state)
  if (!spending.every((call) => amountNames.every((name) => Number.isFinite(call[name]))))
    throw new Error("not a number")
  return {
    summary: JSON.stringify(summaryOf(state, writesIn(events))),
    // Schema 1 left out the uncertain writes of a run that had ended.
    pending: isFinal(state) ? pendingOf(state).length : row.pending,
    labels: labelsOf(state.started.request.metadata),
    usage: usageCountersOf({ row, spending }).map(usageValues)
  }
}

/** A journal that cannot be read counts for nothing. It stays as it is, and fails when it is loaded. */
const indexed = (run: StoredRun): Indexed =>
  Either.getOrElse(
    Either.try(() => derive(run)),
    () => ({ summary: null, pending: run.row.pending, labels: [], usage: [] })
  )

const isUnindexed = unseen(`summary = ${toBeIndexed}`)
const first = `(SELECT MIN(id) FROM ${runs})`

/** Processes that start together take turns by the first run's lock, and each writes only what is still to do. */
const statementsFor = (dialect: Dialect, part: ReadonlyArray<readonly [id: number, Indexed]>): Array<Query> => {
  const given = (bind: Bind, columns: Columns, rowsOf: (run: Indexed) => Rows): string => {
    const rows = part.flatMap(([id, run]) => rowsOf(run).map((values) => [id, ...values]))
    return `WITH given AS MATERIALIZED ${tableOf(dialect, bind, { run: "bigint", ...columns }, rows)}`
  }
  const isToDo = `id BETWEEN ${part.at(-1)?.[0]} AND ${part[0]?.[0]} AND ${isUnindexed}`
  return [
    { sql: `UPDATE ${runs} SET seal = seal WHERE id = ${first} RETURNING 1`, values: [] },
    query(
      (bind) =>
        `${given(bind, usageTypes, ({ usage }) => usage)} ${addUsage(
          `SELECT ${usageKeyColumns}, ${usageSums}, 0 FROM given WHERE run IN (SELECT id FROM ${runs} WHERE ${isToDo}) GROUP BY ${usageKeyColumns}`
        )} RETURNING 1`
    ),
    query(
      (bind) => `${given(bind, { label: "text" }, ({ labels }) => labels.map((label) => [label]))}
        INSERT INTO ${labels} (run, label, tenant_id, created_at, run_id)
        SELECT id, label, tenant_id, created_at, run_id FROM given JOIN ${runs} ON id = run WHERE ${isToDo} RETURNING 1`
    ),
    query(
      (bind) => `${given(bind, { derived: "text", waiting: "integer" }, ({ summary, pending }) => [[summary, pending]])}
        UPDATE ${runs} SET summary = derived, pending = waiting FROM given
        WHERE id = run AND ${isToDo} RETURNING 1`
    )
  ]
}

/**
 * Gives the runs of schema 1 their summaries, labels and usage. It goes in parts, so that memory stays flat and a killed
 * process loses little, and from the last run to the first, so that the first tells whether any are left.
 */
export const indexOlderRuns = async ({ dialect, read, writeAll }: Database): Promise<void> => {
  const left = await read({ sql: `SELECT 1 FROM ${runs} WHERE id = ${first} AND ${isUnindexed}`, values: [] })
  for (let before = left.length === 0 ? 0 : Number.MAX_SAFE_INTEGER; before > 0; ) {
    const rows = await read(
      query(
        (bind) => `SELECT id, ${selectPacked(bind(boundary))} FROM ${runs} r
          WHERE id < ${bind(before)} AND ${isUnindexed} ORDER BY id DESC LIMIT ${runsPerPart}`
      )
    )
    const part = rows.map(([id, ...packed]) => [Number(id), indexed(unpack(packed))] as const)
    if (part.length > 0) await writeAll(statementsFor(dialect, part))
    before = part.at(-1)?.[0] ?? 0
  }
}
