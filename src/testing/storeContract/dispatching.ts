import { deepStrictEqual as equal } from "node:assert"
import * as Effect from "effect/Effect"
import type { Service, Setback } from "../../store/RunStore.js"
import { type Checks, creation, following, range, runIds, together, uniqueName } from "./support.js"

const setback: Setback = { retryAt: 1_800_000_000_500, tries: 2, crashes: 1, stalled: 'no "provider" 😀' }

const slotTaker =
  (store: Service, tenantId: string, limit: number) =>
  (now: number, ...runIds: ReadonlyArray<string>) =>
    store.takeSlots({ tenantId, runIds, limit, now, until: now + 10 })

export const dispatchChecks: Checks = {
  "passes its check while it can be written": (store) => Effect.asVoid(together([store.check, store.check])),

  "keeps a row's pending entries and setback as the last append gave them": Effect.fnUntraced(
    function* (store, tenantId) {
      let append = creation(tenantId, "r", { pendingEntries: 'k.mac.["é"]', queued: true, setback })
      for (const fields of [{ setback: null }, { queued: false }, { pendingEntries: null }, { setback }, {}]) {
        equal(yield* store.append(append), "appended")
        equal((yield* store.load(append.row))?.row, append.row)
        append = following(append, fields)
      }
    }
  ),

  "postpones a run only as it was read, and lists it while it is stalled": Effect.fnUntraced(
    function* (store, tenantId) {
      const agent = uniqueName()
      const first = creation(tenantId, "r", { agent, dueAt: 5, owner: 0 })
      const { row } = first
      const other = creation(tenantId, "other", { agent, dueAt: 9 }).row
      yield* store.append(first)
      yield* store.append(creation(tenantId, "other", other))
      const inbox = Effect.map(store.list({ tenantId, pending: true, limit: 9 }), runIds)
      const due = (now: number) => Effect.map(store.due({ now, agents: [agent], limit: 9 }), runIds)
      const stale = { row: { ...other, length: 2 }, setback }
      equal(yield* store.postpone([stale, { row, setback }]), [{ tenantId, runId: "r" }])
      equal(yield* store.postpone([{ row, setback: { ...setback, tries: 9 } }]), [])
      equal((yield* store.load(row))?.row, { ...row, setback })
      equal([yield* inbox, yield* due(9), yield* due(setback.retryAt)], [["r"], ["other"], ["other", "r"]])
      equal(yield* store.due({ now: setback.retryAt, agents: [agent], limit: 9, after: { ...row, setback } }), [])

      yield* store.postpone([{ row: { ...row, setback }, setback: { ...setback, stalled: null } }])
      equal(yield* inbox, [])
      yield* store.renewLease(row, 0, 5)
      equal((yield* store.load(row))?.row, row)
      yield* store.postpone([{ row, setback }])
      yield* store.append(following(first))
      equal([yield* inbox, yield* due(9)], [[], ["r", "other"]])
    }
  ),

  "gives a tenant's queue in the order of creation": Effect.fnUntraced(function* (store, tenantId) {
    const head = creation(tenantId, "z", { queued: true })
    yield* store.append(head)
    yield* store.append(creation(tenantId, "running"))
    yield* store.append(creation(tenantId, "foreign", { queued: true, agent: "other" }))
    yield* store.append(creation(tenantId, "postponed", { queued: true, setback }))
    for (const runId of ["b", "a", "gone"]) yield* store.append(creation(tenantId, runId, { queued: true }))
    const elsewhere = uniqueName()
    yield* store.append(creation(elsewhere, "r", { queued: true }))
    const queue = (limit: number) => store.queue({ tenantId, agents: ["agent"], limit })
    equal(yield* queue(3), ["z", "b", "a"])
    equal(yield* store.queueLengths(tenantId), new Map([[tenantId, 6]]))
    yield* store.append(following(head, { queued: false }))
    yield* store.remove({ tenantId, runId: "gone", includeOpen: true })
    equal(yield* queue(9), ["b", "a"])
    const lengths = yield* store.queueLengths()
    equal([lengths.get(tenantId), lengths.get(elsewhere)], [4, 1])
    equal(yield* store.queueLengths(uniqueName()), new Map())
  }),

  "gives slots in order, one to a run, up to a tenant's limit": Effect.fnUntraced(function* (store, tenantId) {
    const take = slotTaker(store, tenantId, 3)
    equal(yield* take(0, "c"), ["c"])
    equal(yield* take(0, "c", "b", "a", "d"), ["b", "a"])
    equal(yield* slotTaker(store, uniqueName(), 1)(0, "c"), ["c"])
    yield* store.releaseSlot({ tenantId, runId: "b" }, 9)
    equal(yield* take(0, "d"), [])
    yield* store.releaseSlot({ tenantId, runId: "b" }, 10)
    equal(yield* take(0, "d", "b"), ["d"])
  }),

  "gives each free slot to exactly one of those who race for it": Effect.fnUntraced(function* (store, tenantId) {
    const take = slotTaker(store, tenantId, 7)
    const granted = (yield* together(range(12).map((n) => take(0, "shared", `r${n}`)))).flat()
    equal([granted.length, new Set(granted).size], [7, 7])
  }),

  "holds a slot until its run is taken up, and then as long as the lease": Effect.fnUntraced(
    function* (store, tenantId) {
      const take = slotTaker(store, tenantId, 1)
      equal([yield* take(0, "never"), yield* take(9, "r"), yield* take(10, "r")], [["never"], [], ["r"]])
      const started = creation(tenantId, "r", { owner: 0, dueAt: 100 })
      yield* store.append(started)
      equal([yield* take(99, "next"), yield* take(100, "r"), yield* take(109, "next")], [[], ["r"], []])
      yield* store.append(following(started, { owner: 1, dueAt: 105 }))
      equal(yield* take(105, "next"), ["next"])
    }
  )
}
