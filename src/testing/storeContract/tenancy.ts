import { deepStrictEqual as equal } from "node:assert"
import * as Effect from "effect/Effect"
import { type Checks, creation, following, runIds } from "./support.js"

export const tenancyChecks: Checks = {
  "shows another tenant's run as no run, in every operation": Effect.fnUntraced(function* (store, owner) {
    const tenantId = `${owner}-other`
    const fields = { sessionId: "s", status: "waiting_for_approval", pending: 1, owner: 0 } as const
    const theirs = creation(owner, "r", fields)
    const ours = creation(tenantId, "r", { ...fields, seal: "ours" })
    yield* store.append(theirs)
    equal(yield* store.load(ours.row), undefined)
    equal(yield* store.loadSession({ actorId: "actor", tenantId, sessionId: "s", limit: 10 }), [])
    for (const filter of [{}, { sessionId: "s" }, { pending: true }, { status: fields.status }]) {
      equal(yield* store.list({ tenantId, limit: 10, ...filter }), [])
    }
    equal(yield* store.renewLease(ours.row, 0, 5), false)
    equal(yield* store.append(following(ours)), "conflict")
    for (const filter of [{}, { runId: "r" }, { sessionId: "s" }, { updatedBefore: Number.MAX_SAFE_INTEGER }]) {
      equal(yield* store.remove({ tenantId, includeOpen: true, ...filter }), { removed: 0, spared: 0 })
      equal((yield* store.remove({ tenantId, ...filter })).spared, 0)
    }

    const earlier = creation(tenantId, "earlier", { sessionId: "s", status: "succeeded" })
    yield* store.append(earlier)
    equal((yield* store.loadSession({ actorId: "actor", tenantId, sessionId: "s", before: "r", limit: 10 })).length, 1)
    equal(yield* store.append(ours), "appended")
    equal(yield* store.append(following(ours)), "appended")
    equal(yield* store.renewLease(ours.row, 0, 5), true)
    equal((yield* store.remove({ tenantId, includeOpen: true })).removed, 2)
    equal(yield* store.load(theirs.row), { row: theirs.row, entries: theirs.entries })
  }),

  "treats ids as exact text, SQL included": Effect.fnUntraced(function* (store, prefix) {
    const sql = [
      "'; DROP TABLE effect_harness_runs; --",
      "' OR '1'='1",
      '"',
      "\\",
      "%",
      "_",
      "$1",
      "?",
      "{a,b}",
      "NULL"
    ]
    const lookalikes = ["a", "A", "a ", "\u00e9", "e\u0301", "1", "01", "1.0", "\ufeffa", "__proto__", "😀".repeat(128)]
    const ids = [...sql, ...lookalikes]
    for (const id of ids) {
      const append = creation(prefix, id, { sessionId: id, agent: prefix + id, actorId: id, dueAt: 1 })
      equal(yield* store.append(append), "appended")
      equal(yield* store.append(creation(prefix + id, "r")), "appended")
      equal(yield* store.load(append.row), { row: append.row, entries: append.entries })
      equal(yield* store.list({ tenantId: prefix, sessionId: id, limit: 10 }), [append.row])
      equal(yield* store.due({ now: 1, limit: 10, agents: [prefix + id] }), [append.row])
    }
    for (const id of ids) {
      equal(runIds(yield* store.list({ tenantId: prefix + id, limit: 10 })), ["r"])
      equal((yield* store.remove({ tenantId: prefix, runId: id, includeOpen: true })).removed, 1)
      equal(yield* store.append(creation(prefix, id)), "deleted")
    }
  }),

  "never takes an id with NUL or a lone surrogate for another": Effect.fnUntraced(function* (store, prefix) {
    for (const [stored, asked] of [
      ["\ufffd", "\ud800"],
      ["a", "a\0b"]
    ]) {
      yield* store.append(creation(prefix + stored, "r"))
      const tenantId = prefix + asked
      equal(yield* store.list({ tenantId, limit: 1 }).pipe(Effect.orElseSucceed(() => [])), [])
      yield* Effect.ignore(store.remove({ tenantId, includeOpen: true }))
      yield* Effect.ignore(store.append(following(creation(tenantId, "r"))))
      equal((yield* store.load({ tenantId: prefix + stored, runId: "r" }))?.row.length, 1)
    }
  })
}
