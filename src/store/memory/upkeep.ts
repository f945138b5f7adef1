import * as Effect from "effect/Effect"
import type { RunKey } from "../../contract/Identity.js"
import type { Countersigning, Item, ItemPage, RunRow, Upkeep, WholeRun } from "../RunStore.js"
import { usageKey } from "../usage.js"
import { counterOf } from "./counters.js"
import type { MemoryOutbox } from "./outbox.js"
import { compareText, snapshot, type Tables, type Tenant } from "./Tables.js"

const canGoOn = ({ status, pending }: RunRow): boolean =>
  pending > 0 || (status !== "succeeded" && status !== "cancelled")

const byId = (a: RunKey, b: RunKey): number => compareText(a.runId, b.runId) || compareText(a.tenantId, b.tenantId)

const totalsOf = ([tenantId, { usedIds, counters, usage }]: [string, Tenant]): Array<Item> => [
  ...Array.from(usedIds, (digest): Item => ({ _tag: "UsedId", tenantId, digest })),
  ...Array.from(counters, ([counter, { used }]): Item => ({ _tag: "Counter", tenantId, counter, used })),
  ...Array.from(usage.values(), (counter): Item => ({ ...counter, _tag: "Usage" }))
]

export const makeUpkeep = (tables: Tables, outbox: MemoryOutbox): Upkeep => {
  const exportItems = (after: number, limit: number): ItemPage => {
    const runs = tables
      .all()
      .filter(({ id }) => id > after)
      .sort((a, b) => a.id - b.id)
      .slice(0, limit)
    const last = runs.at(-1)
    const items: Array<Item> = last
      ? runs.map((run) => ({ _tag: "Run", ...snapshot(run), labels: run.labels, deliveries: outbox.deliveriesOf(run) }))
      : [
          ...Array.from(
            outbox.subscriptions.values(),
            (subscription): Item => ({ _tag: "Subscription", ...subscription })
          ),
          ...[...tables.tenants].flatMap(totalsOf)
        ]
    return { items, next: last && String(last.id) }
  }

  const importRun = (whole: WholeRun): Array<RunKey> => {
    const { row, labels, deliveries } = whole
    if (tables.find(row) === undefined && !tables.isSessionBusy(row)) {
      const run = tables.create(row, labels)
      tables.advance(run, whole)
      for (const delivery of deliveries.toSorted((a, b) => a.sequence - b.sequence)) outbox.add(run, delivery)
    }
    return tables.find(row)?.row.seal === row.seal ? [] : [{ tenantId: row.tenantId, runId: row.runId }]
  }

  const importItem = (item: Item): Array<RunKey> => {
    if (item._tag === "Run") return importRun(item)
    if (item._tag === "Subscription") outbox.subscriptions.set(item.name, { name: item.name, kinds: item.kinds })
    else if (item._tag === "UsedId") tables.tenant(item.tenantId).usedIds.add(item.digest)
    else if (item._tag === "Counter") counterOf(tables.tenant(item.tenantId), item.counter).used = item.used
    else tables.tenant(item.tenantId).usage.set(usageKey(item), item)
    return []
  }

  const countersign = ({
    tenantId,
    runId,
    length,
    seal,
    pendingEntries,
    countersignature
  }: Countersigning): Array<RunKey> => {
    const run = tables.find({ tenantId, runId })
    if (run?.row.length !== length) return []
    run.row = { ...run.row, seal, pendingEntries, countersignature }
    return [{ tenantId, runId }]
  }

  return {
    rows: ({ after, limit }) =>
      Effect.sync(() =>
        tables
          .all()
          .map(({ row }) => row)
          .filter((row) => after === undefined || byId(after, row) < 0)
          .sort(byId)
          .slice(0, limit)
      ),
    exportItems: ({ after = "0", limit }) => Effect.sync(() => exportItems(Number(after), limit)),
    importItems: (items) => Effect.sync(() => items.flatMap(importItem)),
    markRestored: (restoredAt, was) =>
      Effect.sync(() => {
        const open = tables.all().filter(({ row }) => canGoOn(row) && (was === undefined || row.restoredAt === was))
        for (const run of open) run.row = { ...run.row, restoredAt }
        return open.length
      }),
    countersign: (changes) => Effect.sync(() => changes.flatMap(countersign))
  }
}
