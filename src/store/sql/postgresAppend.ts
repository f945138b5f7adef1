import type { Append } from "../RunStore.js"
import { sessionKeyOf } from "../sessionKey.js"
import { usageCountersOf } from "../usage.js"
import { scopedName } from "../watchers.js"
import {
  addUsage,
  checkTypes,
  checkValues,
  levelBefore,
  newHoldOf,
  usageKeyColumns,
  usageSums,
  usageTypes,
  usageValues
} from "./counters.js"
import type { Columns, Rows, Value, Written } from "./Database.js"
import { type Statement, shaped } from "./postgresStatement.js"
import { mayTakeStatus } from "./queries.js"
import { entryColumns, entryTypes, entryValues, rowColumns, rowTypes, rowValues } from "./rows.js"
import { counters, deliveries, entries, holds, labels, runs, subscriptions, usedIds } from "./schema.js"

/** `unsure`: nothing was written, since it fits its quota only if others in its batch do not. The first is never that. */
export type Verdict = Written | "unsure"

const columns = rowColumns.join(", ")
const fixedColumns = [
  "tenant_id",
  "run_id",
  "agent",
  "actor_id",
  "session_id",
  "shared_session",
  "created_at",
  "root_id",
  "restored_at",
  "countersignature"
]
const changes = rowColumns.flatMap((name) => (fixedColumns.includes(name) ? [] : [`${name} = a.${name}`])).join(", ")

// Where commits do not wait for the disk, a crash would forget that a write has started. Stricter settings are kept.
const waitForDisk = `CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`

// What `idDigest` gives.
const digestOfId = "left(encode(sha256(convert_to(tenant_id || chr(10) || run_id, 'UTF8')), 'hex'), 32)"

export const useIdsOf = (table: string): string =>
  `INSERT INTO ${usedIds} (tenant_id, digest) SELECT tenant_id, ${digestOfId} FROM ${table}`

/** Each row begins with the `place` of its append. */
const rowsOf = (batch: ReadonlyArray<Append>, of: (append: Append) => Rows | undefined): Rows =>
  batch.flatMap((append, place) => of(append)?.map((row) => [place, ...row]) ?? [])

const placed = (types: Columns): Columns => ({ place: "integer", ...types })

const tableTypes = {
  appends: placed({ ...rowTypes, expected: "integer" }),
  added: placed({ ...entryTypes, kind: "text" }),
  tallies: placed({ tenant_id: "text", counter: "text", amount: "bigint", hold: "bigint" }),
  checks: placed({ ...checkTypes, added: "float8" }),
  spent: placed({ ...usageTypes, shard: "integer" }),
  named: placed({ label: "text" })
}

/** Every batch locks its counters in one order, before anything else. The next statement then sees their last change. */
const lockCounters = shaped<"tallies", object>(
  ({ tallies }) => `INSERT INTO ${counters} (tenant_id, counter, used)
    SELECT DISTINCT tenant_id, counter, 0 FROM ${tallies} ORDER BY tenant_id, counter
    ON CONFLICT (tenant_id, counter) DO UPDATE SET used = 0 WHERE FALSE RETURNING 1`
)

/** Each tally that has a `max`, and the most that those before it in the batch can add to its counter. */
const checksOf = (batch: ReadonlyArray<Append>): Rows => {
  const added = new Map<string, number>()
  return rowsOf(batch, ({ row, tallies }) =>
    tallies?.flatMap((tally): Array<Array<Value>> => {
      const name = scopedName(row.tenantId, tally.counter)
      const before = added.get(name) ?? 0
      added.set(name, before + Math.max(0, tally.amount) + newHoldOf(row, tally))
      return tally.max === undefined ? [] : [[...checkValues(row, tally, tally.max), before]]
    })
  )
}

const checking = (checks: string): string => `levels AS MATERIALIZED (
    SELECT place, room - ${levelBefore} AS spare, added FROM ${checks}
  ), stopped AS (
    SELECT place, CASE WHEN MIN(spare) < 0 THEN 'over_quota' ELSE 'unsure' END AS verdict
    FROM levels WHERE spare < added GROUP BY place
  ),`

const adding = (given: string): string => `, added AS (
    SELECT * FROM ${given} JOIN accepted USING (place)
  ), written AS (
    INSERT INTO ${entries} (run, ${entryColumns}) SELECT id, ${entryColumns} FROM added
  ), posted AS (
    INSERT INTO ${deliveries} (subscription, run, tenant_id, run_id, sequence, due_at)
    SELECT name, id, tenant_id, run_id, sequence, updated_at FROM ${subscriptions}, added
    WHERE kind IS NOT NULL AND COALESCE(kinds::jsonb ? kind, TRUE)
  )`

const tallying = (tallies: string): string => `, tallies AS (
    SELECT id, t.* FROM ${tallies} JOIN accepted USING (place)
  ), tallied AS (
    INSERT INTO ${counters} AS c (tenant_id, counter, used)
    SELECT tenant_id, counter, SUM(amount) FROM tallies GROUP BY tenant_id, counter
    ON CONFLICT (tenant_id, counter) DO UPDATE SET used = c.used + excluded.used
  ), reserved AS (
    INSERT INTO ${holds} (run, counter, tenant_id, amount) SELECT id, counter, tenant_id, hold FROM tallies WHERE hold <> 0
    ON CONFLICT (run, counter) DO UPDATE SET amount = excluded.amount
  ), released AS (
    DELETE FROM ${holds} WHERE run = ANY (ARRAY(SELECT id FROM tallies WHERE hold = 0))
      AND (run, counter) IN (SELECT id, counter FROM tallies WHERE hold = 0)
  )`

const counting = (spent: string): string =>
  `, counted AS (${addUsage(
    `SELECT ${usageKeyColumns}, ${usageSums}, shard FROM ${spent} WHERE place IN (SELECT place FROM accepted)
    GROUP BY ${usageKeyColumns}, shard ORDER BY ${usageKeyColumns}`
  )})`

const labelling = (given: string): string => `, labelled AS (
    INSERT INTO ${labels} (run, label, tenant_id, created_at, run_id)
    SELECT id, label, tenant_id, created_at, run_id FROM ${given} JOIN accepted USING (place)
  )`

// The lock makes the root's removal wait, and then see the child.
const hasRoot = `AND (root_id IS NULL OR
  (SELECT TRUE FROM ${runs} WHERE tenant_id = a.tenant_id AND run_id = a.root_id FOR KEY SHARE))`

const accepted = "tenant_id, run_id, created_at, updated_at, place"

const creating = (hasChild: boolean): string => `, created AS (
    INSERT INTO ${runs} (${columns}) SELECT ${columns} FROM (SELECT *, ${digestOfId} AS digest FROM appends WHERE expected = 0) a
    WHERE (SELECT 1 FROM ${usedIds} WHERE tenant_id = a.tenant_id AND digest = a.digest) IS NULL ${hasChild ? hasRoot : ""}
    ORDER BY tenant_id, run_id ON CONFLICT DO NOTHING RETURNING id, tenant_id, run_id
  ), taken AS (${useIdsOf("created")})`

const isAsExpected = `r.tenant_id = a.tenant_id AND r.run_id = a.run_id AND r.length = a.expected
  AND r.created_at + 0 = a.created_at AND ${mayTakeStatus("a.status")}`
const returning = `RETURNING r.id, ${accepted.replace(/\w+/g, "a.$&")}`

const changingOne = `, changed AS (UPDATE ${runs} r SET ${changes} FROM appends a WHERE ${isAsExpected} ${returning})`
const changingMany = `, held AS (
    SELECT found.id, a.* FROM (SELECT * FROM appends WHERE expected > 0 ORDER BY tenant_id, run_id) a,
      LATERAL (SELECT id FROM ${runs} r WHERE ${isAsExpected} FOR NO KEY UPDATE) found
  ), changed AS (
    UPDATE ${runs} r SET ${changes} FROM held a WHERE r.id = a.id AND r.id = ANY (ARRAY(SELECT id FROM held)) ${returning}
  )`

/**
 * A whole batch is sent at once: it takes one round trip, and a process that freezes holds no lock that would keep
 * another from taking its runs over. Rows are locked in one order, so that two batches seldom deadlock. Each part costs
 * time even where it has no rows, so the statement has only those that the batch needs.
 *
 * A statement does not see a deletion that commits while it runs, but a unique index does. So a new run takes its id at
 * once: if it was deleted meanwhile, the statement fails, and the next attempt sees why.
 */
const write = shaped<keyof typeof tableTypes, Record<"isCreating" | "isChanging" | "hasChild" | "isLone", boolean>>(
  ({ appends, added, tallies, checks, spent, named }, { isCreating, isChanging, hasChild, isLone }) => {
    const sources = [
      isCreating && `SELECT id, ${accepted} FROM created JOIN appends USING (tenant_id, run_id)`,
      isChanging && "SELECT * FROM changed"
    ]
    return `WITH ${checks ? checking(checks) : ""} appends AS (
      SELECT * FROM ${appends} ${checks ? "WHERE place NOT IN (SELECT place FROM stopped)" : ""}
    ) ${isCreating ? creating(hasChild) : ""} ${isChanging ? (isLone ? changingOne : changingMany) : ""},
    accepted AS (${sources.filter(Boolean).join(" UNION ALL ")})
    ${added ? adding(added) : ""} ${tallies ? tallying(tallies) : ""}
    ${spent ? counting(spent) : ""} ${named ? labelling(named) : ""}
    SELECT place, 'appended', ${waitForDisk} FROM accepted
    ${checks ? "UNION ALL SELECT place, verdict, NULL FROM stopped" : ""}`
  }
)

export const statementsFor = (batch: ReadonlyArray<Append>, usageShard: number): Array<Statement> => {
  const isLone = batch.length === 1
  const table = (types: Columns, of: (append: Append) => Rows | undefined) => ({ types, rows: rowsOf(batch, of) })
  const tallies = table(tableTypes.tallies, ({ row, tallies }) =>
    tallies?.map(({ counter, amount, hold = null }) => [row.tenantId, counter, amount, hold])
  )
  const whole = write(
    {
      appends: { isLone, ...table(tableTypes.appends, ({ row, expected }) => [[...rowValues(row), expected]]) },
      added: table(tableTypes.added, ({ entries, kinds }) =>
        entries.map((entry, at) => [...entryValues(entry), kinds?.[at] ?? null])
      ),
      tallies,
      checks: { types: tableTypes.checks, rows: checksOf(batch) },
      spent: table(tableTypes.spent, (append) =>
        usageCountersOf(append).map((counter) => [...usageValues(counter), usageShard])
      ),
      named: table(tableTypes.named, ({ labels }) => labels?.map((label) => [label]))
    },
    {
      isCreating: batch.some(({ expected }) => expected === 0),
      isChanging: batch.some(({ expected }) => expected > 0),
      hasChild: batch.some(({ row, expected }) => expected === 0 && row.rootId !== null),
      isLone
    }
  )
  return tallies.rows.length > 0 ? [lockCounters({ tallies }, {}), whole] : [whole]
}

/** From the rows of the last statement. */
export const verdictsIn = (batch: ReadonlyArray<Append>, rows: Rows): Array<Verdict> => {
  const verdicts = new Map(rows.map(([place, verdict]) => [Number(place), verdict as Verdict]))
  return batch.map((_, place) => verdicts.get(place) ?? "refused")
}

const batchCharacters = 8_000_000

/** The parts of one statement cannot see each other, so a batch holds one append for each run and each session. */
export const admission = (): ((append: Append) => boolean) => {
  const seenRuns = new Set<string>()
  const seenSessions = new Set<string>()
  const isFirst = (seen: Set<string>, name: string) => seen.size < seen.add(name).size
  let characters = 0
  return ({ row, entries }) => {
    if (characters > batchCharacters) return false
    const isFirstOfRun = isFirst(seenRuns, scopedName(row.tenantId, row.runId))
    const isFirstOfSession =
      row.sessionId === null || isFirst(seenSessions, scopedName(row.tenantId, sessionKeyOf(row)))
    if (!isFirstOfRun || !isFirstOfSession) return false
    for (const { body } of entries) characters += body.length
    return true
  }
}
