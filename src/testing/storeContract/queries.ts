import { deepStrictEqual as equal } from "node:assert"
import * as Effect from "effect/Effect"
import type { ListQuery, RunRow } from "../../store/RunStore.js"
import { type Checks, creation, following, range, runIds, together, uniqueName } from "./support.js"

export const queryChecks: Checks = {
  "pages newest first, with ties in the code point order of run ids": Effect.fnUntraced(function* (store, tenantId) {
    const tied = ["😀", "\uff5e", "é", "b", "aa", "a", "B", "9", "10"]
    yield* store.append(creation(tenantId, "0-newest", { createdAt: 3 }))
    yield* together(tied.toSorted().map((runId) => store.append(creation(tenantId, runId, { createdAt: 2 }))))
    yield* store.append(creation(tenantId, "z-oldest", { createdAt: 1 }))
    const pages: Array<Array<string>> = []
    let after: RunRow | undefined
    for (const _ of range(4)) {
      const page: ReadonlyArray<RunRow> = yield* store.list({ tenantId, limit: 4, after })
      pages.push(runIds(page))
      after = page.at(-1)
    }
    equal(pages, [["0-newest", ...tied.slice(0, 3)], tied.slice(3, 7), [...tied.slice(7), "z-oldest"], []])
  }),

  "lists by status, session and pending, as of the last append": Effect.fnUntraced(function* (store, tenantId) {
    const asking = creation(tenantId, "c", { status: "waiting_for_approval", pending: 2, sessionId: "s" })
    yield* store.append(creation(tenantId, "a", { status: "succeeded", sessionId: "s" }))
    yield* store.append(creation(tenantId, "b", { status: "waiting_for_approval" }))
    yield* store.append(asking)
    const list = (filter: Partial<ListQuery>) => Effect.map(store.list({ tenantId, limit: 10, ...filter }), runIds)
    equal(yield* store.list({ tenantId, limit: 10, pending: true }), [asking.row])
    equal(yield* list({ pending: false }), ["c", "b", "a"])
    equal(yield* list({ status: "waiting_for_approval" }), ["c", "b"])
    equal(yield* list({ status: "waiting_for_approval", pending: true }), ["c"])
    equal(yield* list({ sessionId: "s" }), ["c", "a"])
    equal(yield* list({ sessionId: "s", status: "succeeded" }), ["a"])
    equal(yield* list({ sessionId: "s", pending: true }), ["c"])
    const answered = following(asking, { pending: 0 })
    yield* store.append(answered)
    equal(yield* list({ pending: true }), [])
    yield* store.append(following(answered, { status: "failed" }))
    equal(yield* list({ status: "failed" }), ["c"])
  }),

  "lists an ended run as pending until an append says otherwise": Effect.fnUntraced(function* (store, tenantId) {
    const ended = creation(tenantId, "r", { status: "cancelled", pending: 1 })
    yield* store.append(ended)
    equal(yield* store.list({ tenantId, limit: 10, pending: true }), [ended.row])
    equal(yield* store.append(following(ended, { pending: 0 })), "appended")
    equal(yield* store.list({ tenantId, limit: 10, pending: true }), [])
  }),

  "finds due runs across tenants, earliest first": Effect.fnUntraced(function* (store, tenantId) {
    const [one, two] = [uniqueName(), uniqueName()]
    const late = creation(tenantId, "late", { agent: one, dueAt: 30, owner: 0 })
    yield* store.append(late)
    yield* store.append(creation(uniqueName(), "early", { agent: two, dueAt: 0 }))
    yield* store.append(creation(tenantId, "middle", { agent: one, dueAt: 20 }))
    yield* store.append(creation(tenantId, "never", { agent: one }))
    const due = (now: number, limit: number, agents = [one, two]) =>
      Effect.map(store.due({ now, limit, agents }), runIds)
    equal(yield* due(30, 10), ["early", "middle", "late"])
    equal(yield* due(29, 10), ["early", "middle"])
    equal(yield* due(30, 1, [one]), ["middle"])
    equal(yield* due(30, 10, []), [])
    yield* store.renewLease(late.row, 0, 10)
    equal(yield* due(30, 10), ["early", "late", "middle"])
    const ofAnyAgent = yield* store.due({ now: 15, limit: 100_000 })
    equal(runIds(ofAnyAgent.filter(({ agent }) => agent === one || agent === two)), ["early", "late"])
  }),

  "pages through due runs, with ties in the order of tenant and run": Effect.fnUntraced(function* (store, tenantId) {
    const agent = uniqueName()
    const places = [
      [1, "b", "z"],
      [2, "a", "\uff5e"],
      [2, "a", "😀"],
      [2, "b", "a"],
      [3, "a", "a"]
    ] as const
    const appends = places.map(([dueAt, tenant, runId]) => creation(tenantId + tenant, runId, { agent, dueAt }))
    for (const append of appends.toReversed()) yield* store.append(append)
    const rows = appends.map(({ row }) => row)
    for (const at of range(rows.length + 1)) {
      equal(yield* store.due({ now: 3, limit: 2, agents: [agent], after: rows[at - 1] }), rows.slice(at, at + 2))
    }
  })
}
