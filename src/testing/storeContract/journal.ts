import { deepStrictEqual as equal, ok } from "node:assert"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { type Checks, creation, entry, following, range, together } from "./support.js"

export const journalChecks: Checks = {
  "loads the row and the entries as they were appended": Effect.fnUntraced(function* (store, tenantId) {
    const first = creation(tenantId, "r", { length: 3, sessionId: "s", owner: 0, dueAt: 1_800_000_030_000.25 })
    const changes = { length: 5, status: "waiting_for_approval", pending: 2, seal: "new", updatedAt: 7 } as const
    const second = following(first, { ...changes, owner: null, dueAt: null })
    equal(yield* store.load(first.row), undefined)
    equal(yield* store.append(first), "appended")
    equal(yield* store.load(first.row), { row: first.row, entries: first.entries })
    equal(yield* store.append(second), "appended")
    equal(yield* store.load(first.row), { row: second.row, entries: [...first.entries, ...second.entries] })
    equal(yield* store.load(first.row, 3), { row: second.row, entries: second.entries })
    equal(yield* store.load(first.row, 5), { row: second.row, entries: [] })
  }),

  "refuses an append that expects another length, and writes none of it": Effect.fnUntraced(
    function* (store, tenantId) {
      const first = creation(tenantId, "r", { length: 2, sessionId: "s" })
      equal(yield* store.append(following(first)), "conflict")
      equal(yield* store.load(first.row), undefined)
      yield* store.append(first)
      equal(yield* store.append(creation(tenantId, "r", { sessionId: "s" })), "conflict")
      equal(yield* store.append(following(creation(tenantId, "r", { sessionId: "s" }))), "conflict")
      equal(yield* store.append(following(following(first))), "conflict")
      equal(yield* store.load(first.row), { row: first.row, entries: first.entries })
    }
  ),

  "lets exactly one of racing appends win": Effect.fnUntraced(function* (store, tenantId) {
    const first = creation(tenantId, "r")
    const bodies: Array<string> = []
    for (const append of [first, following(first), following(following(first), { status: "succeeded" })]) {
      const results = yield* together(
        range(16).map((n) =>
          store.append({ ...append, row: { ...append.row, seal: `${n}` }, entries: [entry(append.expected, `${n}`)] })
        )
      )
      equal(results.toSorted(), ["appended", ...range(15).map(() => "conflict")])
      bodies.push(`${results.indexOf("appended")}`)
      const run = yield* store.load(first.row)
      equal([run?.row.seal, run?.entries.map(({ body }) => body)], [bodies.at(-1), bodies])
    }
  }),

  "keeps a refusal from affecting the appends beside it": Effect.fnUntraced(function* (store, tenantId) {
    const holder = creation(tenantId, "holder", { sessionId: "s" })
    yield* store.append(holder)
    const appends = [
      creation(tenantId, "a", { length: 2 }),
      creation(tenantId, "holder"),
      creation(tenantId, "busy", { sessionId: "s" }),
      following(creation(tenantId, "missing")),
      following(holder),
      creation(tenantId, "b", { length: 3 })
    ]
    const results = yield* together(appends.map((append) => store.append(append)))
    equal(results, ["appended", "conflict", "session_busy", "conflict", "appended", "appended"])
    const runs = yield* together(appends.map(({ row }) => store.load(row)))
    equal(
      runs.map((run) => run?.entries.length),
      [2, 2, undefined, undefined, 2, 3]
    )
  }),

  "keeps an interrupted caller from affecting the appends beside it": Effect.fnUntraced(function* (store, tenantId) {
    const appends = range(10).map((n) => creation(tenantId, `r${n}`, { length: 3 }))
    const fibers = yield* Effect.forkAll(appends.slice(1).map((append) => store.append(append)))
    const dropped = creation(tenantId, "r0", { length: 3 })
    const caller = yield* Effect.fork(store.append(dropped))
    yield* Effect.yieldNow()
    yield* Fiber.interrupt(caller)
    equal(new Set(yield* Fiber.join(fibers)), new Set(["appended"]))
    const run = yield* store.load(dropped.row)
    if (run !== undefined) equal(run, { row: dropped.row, entries: dropped.entries })
  }),

  "loads the row and the entries from one snapshot": Effect.fnUntraced(function* (store, tenantId) {
    let append = creation(tenantId, "r")
    yield* store.append(append)
    for (const _ of range(20)) {
      append = following(append)
      const [, run] = yield* Effect.all([store.append(append), store.load(append.row)], { concurrency: 2 })
      ok(run !== undefined)
      equal(run.entries.length, run.row.length)
    }
  }),

  "returns bodies byte for byte": Effect.fnUntraced(function* (store, tenantId) {
    const bodies = [
      JSON.stringify({ nul: "\0", lone: "\ud800", text: "é e\u0301 😀 \u2028 \ufeff", sql: "'); DROP TABLE runs; --" }),
      '{"b":1.0,  "a":1e400,"a":{"__proto__":null}}',
      JSON.stringify('\\ \\" {a,b} $1 ?'),
      "null",
      "007"
    ]
    const append = { ...creation(tenantId, "r", { length: bodies.length }), entries: bodies.map((b, n) => entry(n, b)) }
    yield* store.append(append)
    equal((yield* store.load(append.row))?.entries, append.entries)
  }),

  "takes a body of 32 MB": Effect.fnUntraced(function* (store, tenantId) {
    const body = JSON.stringify("x".repeat(32 * 1024 * 1024 - 2))
    const append = { ...creation(tenantId, "r"), entries: [entry(0, body)] }
    equal(yield* store.append(append), "appended")
    ok((yield* store.load(append.row))?.entries[0]?.body === body, "the body changed")
    yield* store.remove({ tenantId, includeOpen: true })
  }),

  "takes 12,000 entries in one append": Effect.fnUntraced(function* (store, tenantId) {
    const append = creation(tenantId, "r", { length: 12_000 })
    equal(yield* store.append(append), "appended")
    equal((yield* store.load(append.row))?.entries, append.entries)
  }),

  "renews a lease for its owner only": Effect.fnUntraced(function* (store, tenantId) {
    const first = creation(tenantId, "r", { owner: 0, dueAt: 100 })
    equal(yield* store.renewLease(first.row, 0, 200), false)
    yield* store.append(first)
    equal(yield* store.renewLease(first.row, 0, 200), true)
    equal(yield* store.renewLease(first.row, 1, 300), false)
    equal((yield* store.load(first.row))?.row, { ...first.row, dueAt: 200 })
    const takeover = following(first, { owner: 1, dueAt: 400 })
    yield* store.append(takeover)
    equal(yield* store.renewLease(first.row, 0, 500), false)
    // A time in the past releases the run.
    equal(yield* store.renewLease(first.row, 1, 0), true)
    equal((yield* store.load(first.row))?.row, { ...takeover.row, dueAt: 0 })
    yield* store.append(following(takeover, { owner: null }))
    equal(yield* store.renewLease(first.row, 1, 600), false)
  })
}
