import { deepStrictEqual as equal } from "node:assert"
import * as Effect from "effect/Effect"
import type { Removal, RunRow } from "../../store/RunStore.js"
import { type Checks, creation, following, range, runIds, together } from "./support.js"

export const removalChecks: Checks = {
  "removes the runs that match every field, and counts the open ones that it spares": Effect.fnUntraced(
    function* (store, tenantId) {
      const fields: Record<string, Partial<RunRow>> = {
        a: { status: "succeeded", updatedAt: 10 },
        b: { status: "failed", updatedAt: 20 },
        c: { status: "limited", updatedAt: 30, sessionId: "s" },
        d: { status: "waiting_for_approval", updatedAt: 1, sessionId: "s", pending: 1 },
        e: { status: "running", updatedAt: 1 },
        f: { status: "cancelled", updatedAt: 15, sessionId: "s", pending: 1 }
      }
      for (const [runId, row] of Object.entries(fields)) yield* store.append(creation(tenantId, runId, row))
      const remove = Effect.fnUntraced(function* (removal: Partial<Removal>) {
        const { removed, spared } = yield* store.remove({ tenantId, ...removal })
        return [removed, spared, runIds(yield* store.list({ tenantId, limit: 10 })).join("")]
      })
      equal(yield* remove({ runId: "e" }), [0, 1, "fedcba"])
      equal(yield* remove({ runId: "f" }), [0, 1, "fedcba"])
      equal(yield* remove({ runId: "a", sessionId: "s" }), [0, 0, "fedcba"])
      equal(yield* remove({ runId: "a", updatedBefore: 10 }), [0, 0, "fedcba"])
      equal(yield* remove({ runId: "", includeOpen: true }), [0, 0, "fedcba"])
      equal(yield* remove({ updatedBefore: 0, includeOpen: true }), [0, 0, "fedcba"])
      equal(yield* remove({ updatedBefore: 10 }), [0, 2, "fedcba"])
      equal(yield* remove({ updatedBefore: 20 }), [1, 3, "fedcb"])
      equal(yield* remove({ sessionId: "s" }), [1, 2, "fedb"])
      equal(yield* remove({ runId: "e", includeOpen: true }), [1, 0, "fdb"])
      equal(yield* remove({ includeOpen: true }), [3, 0, ""])
    }
  ),

  "leaves nothing of a removed run, but refuses its id until ids are freed": Effect.fnUntraced(
    function* (store, tenantId) {
      const runId = "é😀"
      const old = creation(tenantId, runId, { length: 3, sessionId: "s" })
      yield* store.append(old)
      yield* store.remove({ tenantId, runId, includeOpen: true })
      equal(yield* store.load(old.row), undefined)
      equal(yield* store.loadSession({ actorId: "actor", tenantId, sessionId: "s", limit: 10 }), [])
      equal(yield* store.append(following(old)), "conflict")
      const again = creation(tenantId, runId)
      equal(yield* store.append(again), "deleted")
      const holder = creation(tenantId, "holder", { sessionId: "s" })
      const beside = [holder, old, creation(`${tenantId}-other`, runId)]
      equal(yield* together(beside.map((append) => store.append(append))), ["appended", "deleted", "appended"])
      yield* store.remove({ tenantId: `${tenantId}-other`, includeOpen: true, freeIds: true })
      yield* store.remove({ tenantId })
      equal(yield* store.append(old), "deleted")
      equal(yield* store.load(old.row), undefined)

      equal(yield* store.remove({ tenantId, freeIds: true }), { removed: 0, spared: 1 })
      equal(yield* store.append(again), "appended")
      equal(yield* store.load(old.row), { row: again.row, entries: again.entries })
      // A run that was spared then is no different from any other.
      equal(yield* store.append(holder), "conflict")
      yield* store.remove({ tenantId, runId: "holder", includeOpen: true })
      equal(yield* store.append(holder), "deleted")
    }
  ),

  "creates a run once, however starts and removals race": Effect.fnUntraced(function* (store, tenantId) {
    for (const n of range(20)) {
      const start = store.append(creation(tenantId, `r${n}`, { status: "succeeded" }))
      const remove = store.remove({ tenantId, runId: `r${n}` })
      const results = yield* together(
        range(4).map((at) => Effect.all(at % 2 ? [remove, start] : [start, remove, start]))
      )
      equal(results.flat().filter((result) => result === "appended").length, 1)
      yield* remove
      equal(yield* start, "deleted")
    }
  }),

  "keeps the owner of a removed run out of a new run with its id": Effect.fnUntraced(function* (store, tenantId) {
    const old = creation(tenantId, "r", { sessionId: "s", createdAt: 1 })
    yield* store.append(old)
    yield* store.remove({ tenantId, includeOpen: true, freeIds: true })
    const again = creation(tenantId, "r", { sessionId: "s", createdAt: 2 })
    yield* store.append(again)
    equal(yield* store.append(following(old)), "conflict")
    equal(yield* store.append(following(again)), "appended")
  }),

  "removes, counts and frees hundreds of runs": Effect.fnUntraced(function* (store, tenantId) {
    const startAll = together(range(450).map((n) => store.append(creation(tenantId, `r${n}`, { status: "succeeded" }))))
    yield* startAll
    equal(yield* store.remove({ tenantId }), { removed: 450, spared: 0 })
    equal(yield* store.list({ tenantId, limit: 1 }), [])
    equal(new Set(yield* startAll), new Set(["deleted"]))
    yield* store.remove({ tenantId, freeIds: true })
    equal(new Set(yield* startAll), new Set(["appended"]))
  })
}
