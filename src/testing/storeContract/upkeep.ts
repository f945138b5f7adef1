import { deepStrictEqual as equal, ok } from "node:assert"
import * as Effect from "effect/Effect"
import type { Item, ItemPage, RunRow, Service } from "../../store/RunStore.js"
import { type Checks, creation, entry, following, runIds, spending, subscribed } from "./support.js"

const ownerOf = (item: Item): string =>
  item._tag === "Run" ? item.row.tenantId : item._tag === "Subscription" ? item.name : item.tenantId

const exported = Effect.fnUntraced(function* (store: Service, tenantId: string) {
  const items: Array<Item> = []
  let after: string | undefined
  do {
    const page: ItemPage = yield* store.exportItems({ after, limit: 100 })
    items.push(...page.items.filter((item) => ownerOf(item) === tenantId))
    after = page.next
  } while (after !== undefined)
  return items
})

const runItem = (tenantId: string, runId: string, fields: Partial<RunRow>): Item => {
  const { row, entries } = creation(tenantId, runId, fields)
  return { _tag: "Run", row, entries, labels: [], deliveries: [] }
}

export const upkeepChecks: Checks = {
  "imports all that it exported, with sessions in their order, and again with no change": Effect.fnUntraced(
    function* (store, tenantId) {
      yield* subscribed(store, { name: tenantId, kinds: [tenantId] })
      const turn = {
        sessionId: "s",
        status: "succeeded",
        summary: "{}",
        restoredAt: 1.5,
        countersignature: "c"
      } as const
      for (const runId of ["z", "gone", "a"]) yield* store.append(creation(tenantId, runId, turn))
      yield* store.remove({ tenantId, runId: "gone" })
      yield* store.append({
        ...creation(tenantId, "m", { sessionId: "s", length: 2, updatedAt: 0 }),
        entries: [entry(0, '{"text":"\\u0000 \\ud800 é😀\\"}\n'), entry(1)],
        kinds: [tenantId, tenantId],
        labels: ["x"],
        tallies: [{ counter: "c", amount: 2 ** 52 + 1 }],
        spending: [{ ...spending, day: "2026-12-01", agent: "desk", model: "big" }]
      })
      yield* store.append(creation(tenantId, "child", { rootId: "m" }))
      const subscription = tenantId
      const claim = store.claimDeliveries({ subscription, now: 0, until: 1, limit: 9 })
      for (const first of yield* claim) yield* store.settleDelivery(first, { _tag: "Dead", error: "gone" })
      const observed = Effect.all([
        store.loadSession({ tenantId, sessionId: "s", actorId: "actor", limit: 9 }),
        store.list({ tenantId, labels: ["x"], limit: 9 }),
        store.list({ tenantId, rootId: "m", limit: 9 }),
        store.counters({ tenantId, counters: ["c"], now: 0 }),
        store.usage({ tenantId, by: "actor" }),
        store.deadLetters({ subscription, limit: 9 }),
        Effect.map(store.subscriptions, (all) => all.find(({ name }) => name === subscription)),
        store.append(creation(tenantId, "gone"))
      ])
      const [before, items] = [yield* observed, yield* exported(store, tenantId)]
      equal(runIds(items.slice(0, 4).flatMap((item) => (item._tag === "Run" ? [item.row] : []))), [
        "z",
        "a",
        "m",
        "child"
      ])

      yield* store.append({ ...creation(tenantId, "more"), tallies: [{ counter: "c", amount: 1 }] })
      yield* store.remove({ tenantId, includeOpen: true, freeIds: true, forgetUsage: true })
      yield* store.unsubscribe(subscription)
      for (const part of [items.slice(0, 3), items, items]) equal(yield* store.importItems(part), [])
      equal(yield* observed, before)
      equal(
        (yield* claim).map(({ sequence }) => sequence),
        [1]
      )
    }
  ),

  "imports no run over another, and names those in whose way one stood": Effect.fnUntraced(function* (store, tenantId) {
    const there = creation(tenantId, "there", { sessionId: "s" })
    yield* store.append(there)
    const items = [
      runItem(tenantId, "there", { length: 2, seal: "another" }),
      runItem(tenantId, "second", { sessionId: "s" }),
      runItem(tenantId, "new", {})
    ]
    equal((yield* store.importItems(items)).map(({ runId }) => runId).sort(), ["second", "there"])
    equal(yield* store.load(there.row), { row: there.row, entries: there.entries })
    equal(runIds(yield* store.list({ tenantId, limit: 9 })), ["there", "new"])
  }),

  "pages through the rows of every tenant": Effect.fnUntraced(function* (store, id) {
    const made = [creation(`${id}-1`, `${id}a`), creation(`${id}-2`, `${id}a`), creation(`${id}-1`, `${id}b`)]
    yield* Effect.forEach(made.toReversed(), store.append)
    const rows = made.map(({ row }) => row)
    equal(yield* store.rows({ after: { tenantId: id, runId: id }, limit: 2 }), rows.slice(0, 2))
    equal(yield* store.rows({ after: rows[0], limit: 2 }), rows.slice(1))
    equal((yield* store.rows({ limit: 3 })).length, 3)
  }),

  "countersigns a run of the expected length, and later appends keep that": Effect.fnUntraced(
    function* (store, tenantId) {
      const [first, longer] = [creation(tenantId, "a"), creation(tenantId, "b", { length: 2 })]
      yield* Effect.forEach([first, longer], store.append)
      const signed = { seal: "new", pendingEntries: "key\nentries", countersignature: "signed" }
      const changes = ["a", "b", "none"].map((runId) => ({ tenantId, runId, length: 1, ...signed }))
      equal(yield* store.countersign(changes), [{ tenantId, runId: "a" }])
      equal((yield* store.load(first.row))?.row, { ...first.row, ...signed })
      const next = following(first, { summary: "later" })
      yield* store.append(next)
      equal(yield* store.list({ tenantId, limit: 9 }), [longer.row, { ...next.row, countersignature: "signed" }])
    }
  ),

  "marks each run that can go on as restored, and later appends keep that": Effect.fnUntraced(
    function* (store, tenantId) {
      const statuses = ["cancelled", "failed", "limited", "running", "succeeded", "waiting_for_approval"] as const
      for (const status of statuses) yield* store.append(creation(tenantId, status, { status }))
      yield* store.append(creation(tenantId, "doubt", { status: "cancelled", pending: 1 }))
      ok((yield* store.markRestored(7)) >= 5)
      yield* store.append(following(creation(tenantId, "running"), { status: "succeeded" }))
      const unmarked = (yield* store.list({ tenantId, limit: 9 })).filter(({ restoredAt }) => restoredAt !== 7)
      equal(runIds(unmarked), ["succeeded", "cancelled"])
      yield* store.append(creation(tenantId, "moved", { restoredAt: -1 }))
      equal(yield* store.markRestored(null, -1), 1)
      const cleared = (yield* store.list({ tenantId, limit: 9 })).filter(({ restoredAt }) => restoredAt === null)
      equal(runIds(cleared), ["succeeded", "moved", "cancelled"])
    }
  )
}
