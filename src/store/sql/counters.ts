import * as Text from "effect/String"
import { hasLiveLease } from "../lease.js"
import type { Amounts, Counters, Level, RunRow, Tally, UsageCounter, UsageGroup, UsageQuery } from "../RunStore.js"
import { amountNames, noAmounts } from "../usage.js"
import type { Columns, Database, Query, Rows, Value } from "./Database.js"
import { allOf, madeStorable, query, tableOf } from "./queries.js"
import { counters, holds, runs, usage } from "./schema.js"

const usedOf = (tenant: string, counter: string): string =>
  `COALESCE((SELECT used FROM ${counters} WHERE tenant_id = ${tenant} AND counter = ${counter}), 0)`

/** `isCounted` is a condition on the run that has a hold. */
const heldOf = (tenant: string, counter: string, isCounted: string): string =>
  `(SELECT COALESCE(SUM(amount), 0) FROM ${holds} h WHERE h.counter = ${counter} AND h.tenant_id = ${tenant}
    AND (SELECT ${isCounted} FROM ${runs} WHERE id = h.run))`

const isLive = (now: string): string => `(owner IS NOT NULL AND due_at > ${now})`

/** A tally that has a `max`. It fits if `levelBefore` is at most `room`. */
export const checkTypes: Columns = {
  tenant_id: "text",
  run_id: "text",
  counter: "text",
  now: "float8",
  keeps_hold: "integer",
  room: "float8"
}

/** What the tally's own hold adds to the level. */
export const newHoldOf = (row: RunRow, { hold = 0 }: Tally): number => (hasLiveLease(row, row.updatedAt) ? hold : 0)

export const checkValues = (row: RunRow, tally: Tally, max: number): Array<Value> => [
  row.tenantId,
  row.runId,
  tally.counter,
  row.updatedAt,
  Number(tally.hold === undefined && hasLiveLease(row, row.updatedAt)),
  max - tally.amount - newHoldOf(row, tally)
]

/** The level that the check `t` finds, without a hold that it replaces. */
export const levelBefore = `(${usedOf("t.tenant_id", "t.counter")} + ${heldOf(
  "t.tenant_id",
  "t.counter",
  `CASE WHEN run_id = t.run_id THEN t.keeps_hold = 1 ELSE ${isLive("t.now")} END`
)})`

export const levels = async (
  { dialect, read }: Database,
  { tenantId, counters: names, now }: Parameters<Counters["counters"]>[0]
): Promise<Array<Level>> => {
  const asked = query((bind) => {
    const tenant = bind(tenantId)
    const rows = names.map((name, place) => [place, name])
    return `SELECT ${usedOf(tenant, "t.counter")} + 0.0, ${heldOf(tenant, "t.counter", isLive(bind(now)))} + 0.0
      FROM ${tableOf(dialect, bind, { place: "integer", counter: "text" }, rows)} t ORDER BY place`
  })
  return (await read(asked)).map(([used, held]) => ({ used: Number(used), held: Number(held) }))
}

export const amountColumns: ReadonlyArray<string> = amountNames.map((name) => Text.camelToSnake(name))
export const usageKeyColumns = "tenant_id, dimension, day, name"
export const usageSums: string = amountColumns.map((name) => `SUM(${name})`).join(", ")

export const usageTypes: Columns = {
  tenant_id: "text",
  dimension: "text",
  day: "text",
  name: "text",
  ...Object.fromEntries(amountColumns.map((name) => [name, "float8"]))
}

export const usageValues = (counter: UsageCounter): Array<Value> => [
  counter.tenantId,
  counter.by,
  counter.day,
  madeStorable(counter.key),
  ...amountNames.map((name) => counter[name])
]

export const toAmounts = (values: Rows[number]): Amounts => ({
  ...noAmounts,
  ...Object.fromEntries(amountNames.map((name, at) => [name, Number(values[at])]))
})

/** Adds rows, which are the columns of `usageTypes` and then a shard, to the counters. */
export const addUsage = (rows: string): string =>
  `INSERT INTO ${usage} AS u (${Object.keys(usageTypes)}, shard) ${rows}
  ON CONFLICT (${usageKeyColumns}, shard) DO UPDATE SET ${amountColumns.map((name) => `${name} = u.${name} + excluded.${name}`)}`

export const usageBy = ({ tenantId, by, from, to }: UsageQuery): Query =>
  query((bind) => {
    const filter = allOf(
      `tenant_id = ${bind(tenantId)} AND dimension = ${bind(by === "day" ? "agent" : by)}`,
      from !== undefined && `day >= ${bind(from)}`,
      to !== undefined && `day < ${bind(to)}`
    )
    return `SELECT ${by === "day" ? "day" : "name"}, ${usageSums} FROM ${usage} WHERE ${filter} GROUP BY 1 ORDER BY 1`
  })

export const toUsageGroup = ([key, ...amounts]: Rows[number]): UsageGroup => ({
  key: String(key),
  ...toAmounts(amounts)
})
