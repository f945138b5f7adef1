import type { RunKey } from "../../contract/Identity.js"
import type { Item, ItemPage, StoredDelivery, UsageCounter, WholeRun } from "../RunStore.js"
import { toAmounts, usageTypes, usageValues } from "./counters.js"
import type { Columns, Database, Dialect, Query, Rows, Value } from "./Database.js"
import { subscriptionValues, toSubscription } from "./outbox.js"
import { type Bind, count, query, tableOf, withEntries } from "./queries.js"
import {
  entryTypes,
  entryValues,
  numberOrNull,
  rowColumns,
  rowTypes,
  rowValues,
  textOrNull,
  toKey,
  toStoredRuns
} from "./rows.js"
import { counters, deliveries, entries, labels, runs, subscriptions, usage, usedIds } from "./schema.js"

/** A table whose rows are items as they stand. */
interface Plain {
  readonly table: string
  /** The key comes first. */
  readonly columns: Columns
  readonly keyLength: number
  /** Its rows are split by `shard`. An item is their sum, and is stored as shard 0. */
  readonly isSharded?: true
  readonly toItem: (values: Rows[number]) => Item
  readonly rowsOf: (item: Item) => Rows
}

const plainTables: ReadonlyArray<Plain> = [
  {
    table: subscriptions,
    columns: { name: "text", kinds: "text" },
    keyLength: 1,
    toItem: (values) => ({ _tag: "Subscription", ...toSubscription(values) }),
    rowsOf: (item) => (item._tag === "Subscription" ? [subscriptionValues(item)] : [])
  },
  {
    table: usedIds,
    columns: { tenant_id: "text", digest: "text" },
    keyLength: 2,
    toItem: ([tenantId, digest]) => ({ _tag: "UsedId", tenantId: String(tenantId), digest: String(digest) }),
    rowsOf: (item) => (item._tag === "UsedId" ? [[item.tenantId, item.digest]] : [])
  },
  {
    table: counters,
    columns: { tenant_id: "text", counter: "text", used: "bigint" },
    keyLength: 2,
    toItem: ([tenantId, counter, used]) => ({
      _tag: "Counter",
      tenantId: String(tenantId),
      counter: String(counter),
      used: Number(used)
    }),
    rowsOf: (item) => (item._tag === "Counter" ? [[item.tenantId, item.counter, item.used]] : [])
  },
  {
    table: usage,
    columns: usageTypes,
    keyLength: 4,
    isSharded: true,
    toItem: ([tenantId, by, day, key, ...amounts]) => ({
      _tag: "Usage",
      tenantId: String(tenantId),
      by: by as UsageCounter["by"],
      day: String(day),
      key: String(key),
      ...toAmounts(amounts)
    }),
    rowsOf: (item) => (item._tag === "Usage" ? [usageValues(item)] : [])
  }
]

const split = ({ columns, keyLength }: Plain): [key: Array<string>, rest: Array<string>] => [
  Object.keys(columns).slice(0, keyLength),
  Object.keys(columns).slice(keyLength)
]

const readPlain = (plain: Plain, after: ReadonlyArray<Value>, limit: number): Query =>
  query((bind) => {
    const [key, rest] = split(plain)
    const next = after.length === 0 ? "" : `WHERE (${key}) > (${after.map(bind)})`
    const selected = rest.map((name) =>
      plain.isSharded ? `SUM(${name})` : plain.columns[name] === "text" ? name : `${name} + 0.0`
    )
    return `SELECT ${[...key, ...selected]} FROM ${plain.table} ${next} GROUP BY ${key} ORDER BY ${key} LIMIT ${bind(limit)}`
  })

const writePlain = (dialect: Dialect, plain: Plain, rows: Rows): Query =>
  query((bind) => {
    const [key, rest] = split(plain)
    const onConflict = rest.length === 0 ? "NOTHING" : `UPDATE SET ${rest.map((name) => `${name} = excluded.${name}`)}`
    return `INSERT INTO ${plain.table} (${[...key, ...rest]}) SELECT * FROM ${tableOf(dialect, bind, plain.columns, rows)} given
      WHERE TRUE ON CONFLICT (${key}${plain.isSharded ? ", shard" : ""}) DO ${onConflict} RETURNING 1`
  })

const deliveryTypes: Columns = {
  subscription: "text",
  sequence: "integer",
  attempts: "integer",
  error: "text",
  due_at: "float8"
}

const readRuns = async ({ dialect, read }: Database, after: Value, limit: number): Promise<Map<number, WholeRun>> => {
  const stored = toStoredRuns(
    await read(query((bind) => withEntries(dialect, `id > ${bind(after)} ORDER BY id LIMIT ${bind(limit)}`, "0")))
  )
  const whole = new Map(
    Array.from(stored, ([id, run]) => [id, { ...run, labels: [] as string[], deliveries: [] as StoredDelivery[] }])
  )
  const beside = (table: string, columns: ReadonlyArray<string>) =>
    read(
      query(
        (bind) => `SELECT run, ${columns} FROM ${table}
      WHERE run > ${bind(after)} AND run <= ${bind([...stored.keys()].at(-1) ?? 0)} ORDER BY run, ${columns}`
      )
    )
  for (const [id, label] of await beside(labels, ["label"])) whole.get(Number(id))?.labels.push(String(label))
  for (const [id, subscription, sequence, attempts, error, dueAt] of await beside(
    deliveries,
    Object.keys(deliveryTypes)
  )) {
    const run = whole.get(Number(id))
    // The run may have gone on since it was read.
    if (run === undefined || Number(sequence) >= run.row.length) continue
    run.deliveries.push({
      subscription: String(subscription),
      sequence: Number(sequence),
      attempts: Number(attempts),
      error: textOrNull(error),
      dueAt: numberOrNull(dueAt)
    })
  }
  return whole
}

const plainRowsPerPage = 5_000

/** The cursor is the place of a plain table, or -1 for the runs, and then the last key that was read. */
export const exportItems = async (database: Database, cursor: string | undefined, limit: number): Promise<ItemPage> => {
  const [place, ...after]: [number, ...Array<Value>] = JSON.parse(cursor ?? "[-1]")
  const plain = plainTables[place]
  const nextTable = place + 1 < plainTables.length ? JSON.stringify([place + 1]) : undefined
  if (plain === undefined) {
    const whole = await readRuns(database, after[0] ?? 0, count(limit))
    const items = Array.from(whole.values(), (run): Item => ({ _tag: "Run", ...run }))
    return { items, next: whole.size === 0 ? nextTable : JSON.stringify([place, [...whole.keys()].at(-1)]) }
  }
  const rows = await database.read(readPlain(plain, after, plainRowsPerPage))
  const last = rows[plainRowsPerPage - 1]?.slice(0, plain.keyLength)
  return { items: rows.map(plain.toItem), next: last ? JSON.stringify([place, ...last]) : nextTable }
}

const writeRuns = (dialect: Dialect, whole: ReadonlyArray<WholeRun>): Array<Query> => {
  const given = (bind: Bind, columns: Columns, rowsOf: (run: WholeRun) => Rows): string => {
    const rows = whole.flatMap((run) => rowsOf(run).map((values) => [run.row.tenantId, run.row.runId, ...values]))
    return `${tableOf(dialect, bind, { tenant_id: "text", run_id: "text", ...columns }, rows)} given`
  }
  // The entries are written last, so the runs that have none are those which the first statement created.
  const newRun = `(SELECT id FROM ${runs} r WHERE r.tenant_id = given.tenant_id AND r.run_id = given.run_id
    AND (SELECT 1 FROM ${entries} WHERE run = r.id LIMIT 1) IS NULL)`
  const beside = (table: string, key: string, columns: Columns, rowsOf: (run: WholeRun) => Rows): Query =>
    query(
      (bind) => `WITH added AS MATERIALIZED (SELECT ${newRun} AS run, given.* FROM ${given(bind, columns, rowsOf)})
        INSERT INTO ${table} (${key}, ${Object.keys(columns)})
        SELECT ${key}, ${Object.keys(columns)} FROM added WHERE run IS NOT NULL RETURNING 1`
    )
  return [
    query((bind) => {
      const rows = whole.map(({ row }, place) => [place, ...rowValues(row)])
      return `INSERT INTO ${runs} (${rowColumns}) SELECT ${rowColumns}
        FROM ${tableOf(dialect, bind, { place: "integer", ...rowTypes }, rows)} given
        WHERE TRUE ORDER BY place ON CONFLICT DO NOTHING RETURNING tenant_id, run_id`
    }),
    beside(labels, "run, tenant_id, run_id", { created_at: "float8", label: "text" }, ({ row, labels }) =>
      labels.map((label) => [row.createdAt, label])
    ),
    beside(deliveries, "run, tenant_id, run_id", deliveryTypes, ({ deliveries }) =>
      deliveries.map(({ subscription, sequence, attempts, error, dueAt }) => [
        subscription,
        sequence,
        attempts,
        error,
        dueAt
      ])
    ),
    beside(entries, "run", entryTypes, ({ entries }) => entries.map(entryValues))
  ]
}

const differing = (dialect: Dialect, whole: ReadonlyArray<WholeRun>): Query =>
  query((bind) => {
    const rows = whole.map(({ row }) => [row.tenantId, row.runId, row.seal])
    return `SELECT tenant, name FROM ${tableOf(dialect, bind, { tenant: "text", name: "text", given_seal: "text" }, rows)} given
      WHERE given_seal IS DISTINCT FROM (SELECT seal FROM ${runs} WHERE tenant_id = tenant AND run_id = name)`
  })

export const importItems = async (
  { dialect, read, writeAll }: Database,
  items: ReadonlyArray<Item>
): Promise<Array<RunKey>> => {
  if (items.length === 0) return []
  const whole = items.filter((item) => item._tag === "Run")
  const plain = plainTables.flatMap((table) => {
    const rows = items.flatMap(table.rowsOf)
    return rows.length === 0 ? [] : [writePlain(dialect, table, rows)]
  })
  const [created] = await writeAll([...(whole.length === 0 ? [] : writeRuns(dialect, whole)), ...plain])
  return whole.length === 0 || created?.length === whole.length
    ? []
    : (await read(differing(dialect, whole))).map(toKey)
}
