import { deepStrictEqual as equal } from "node:assert"
import * as Effect from "effect/Effect"
import { type Checks, creation, following, range, together } from "./support.js"

export const sessionChecks: Checks = {
  "holds a session until its run ends or is removed": Effect.fnUntraced(function* (store, tenantId) {
    const first = creation(tenantId, "first", { sessionId: "s" })
    const second = creation(tenantId, "second", { sessionId: "s" })
    const paused = following(first, { status: "waiting_for_approval" })
    const ended = following(paused, { status: "cancelled" })
    for (const append of [first, paused]) {
      equal(yield* store.append(append), "appended")
      equal(yield* store.append(second), "session_busy")
      equal(yield* store.load(second.row), undefined)
    }
    equal(yield* store.append(creation(tenantId, "elsewhere", { sessionId: "other" })), "appended")
    yield* store.append(ended)
    equal(yield* store.append(second), "appended")
    equal(yield* store.append(following(ended, { status: "running" })), "session_busy")
    // More entries on an ended run neither need the claim nor free it.
    equal(yield* store.append(following(ended)), "appended")
    const third = creation(tenantId, "third", { sessionId: "s" })
    equal(yield* store.append(third), "session_busy")
    yield* store.remove({ tenantId, runId: "second", includeOpen: true })
    equal(yield* store.append(third), "appended")
  }),

  "gives a session to exactly one of racing runs": Effect.fnUntraced(function* (store, tenantId) {
    const results = yield* together(range(16).map((n) => store.append(creation(tenantId, `r${n}`, { sessionId: "s" }))))
    equal(results.toSorted(), ["appended", ...range(15).map(() => "session_busy")])
    equal((yield* store.list({ tenantId, limit: 100 })).length, 1)
  }),

  "orders a session by entering, whatever the clock and the ids say": Effect.fnUntraced(function* (store, tenantId) {
    const appends = ["m", "z", "a", "k"].map((runId, n) =>
      creation(tenantId, runId, { sessionId: "s", status: "succeeded", length: n + 1, createdAt: n < 2 ? 5 : 0 })
    )
    yield* store.append(creation(tenantId, "stranger", { sessionId: "other" }))
    for (const append of appends) yield* store.append(append)
    const runs = appends.map(({ row, entries }) => ({ row, entries }))
    const session = (limit: number, before?: string) =>
      store.loadSession({ actorId: "actor", tenantId, sessionId: "s", limit, before })
    equal(yield* session(10), runs)
    equal(yield* session(Number.POSITIVE_INFINITY), runs)
    equal(yield* session(2), runs.slice(2))
    equal(yield* session(0), [])
    equal(yield* session(2, "k"), runs.slice(1, 3))
    equal(yield* session(10, "m"), [])
    // A run that has not entered would come after all that have.
    equal(yield* session(10, "unborn"), runs)
    equal(yield* session(10, "stranger"), runs)
    equal(yield* store.loadSession({ actorId: "actor", tenantId, sessionId: "none", limit: 10 }), [])
  })
}
