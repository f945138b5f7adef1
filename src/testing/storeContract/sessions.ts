import { deepStrictEqual as equal } from "node:assert"
import * as Effect from "effect/Effect"
import { type Checks, creation, following, range, runIds, together } from "./support.js"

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

  "gives each actor a session of an id, beside the one that the tenant shares": Effect.fnUntraced(
    function* (store, tenantId) {
      const turn = (runId: string, actorId: string, sharedSession = false) =>
        creation(tenantId, runId, { sessionId: "s", actorId, sharedSession })
      const [sams, kims, shared] = [turn("a", "sam"), turn("b", "kim"), turn("c", "sam", true)]
      const results = yield* together([sams, kims, shared].map((append) => store.append(append)))
      equal(results, ["appended", "appended", "appended"])
      equal(yield* store.append(turn("busy", "sam")), "session_busy")
      equal(yield* store.append(turn("busy", "lee", true)), "session_busy")
      const ended = following(shared, { status: "succeeded" })
      yield* store.append(ended)
      // Another session of the id does not keep this one from opening again.
      const reopened = following(ended, { status: "running" })
      equal(yield* store.append(reopened), "appended")
      yield* store.append(following(reopened, { status: "succeeded" }))
      const joined = turn("d", "kim", true)
      equal(yield* store.append(joined), "appended")
      equal((yield* store.load(joined.row))?.row, joined.row)

      const session = (actorId: string | null, before?: string) =>
        Effect.map(store.loadSession({ tenantId, sessionId: "s", actorId, before, limit: 10 }), (runs) =>
          runIds(runs.map(({ row }) => row)).join("")
        )
      equal(yield* Effect.forEach(["sam", "kim", "lee", null], (actorId) => session(actorId)), ["a", "b", "", "cd"])
      equal([yield* session(null, "d"), yield* session(null, "a")], ["c", "cd"])
      const list = (actorId?: string) =>
        Effect.map(store.list({ tenantId, sessionId: "s", actorId, limit: 10 }), (rows) => runIds(rows).join(""))
      equal([yield* list(), yield* list("sam")], ["dcba", "ca"])
      equal(runIds(yield* store.list({ tenantId, actorId: "kim", limit: 10 })), ["d", "b"])

      const remove = (actorId: string | null | undefined, includeOpen: boolean) =>
        store.remove({ tenantId, sessionId: "s", actorId, includeOpen })
      equal([yield* remove("sam", true), yield* list()], [{ removed: 1, spared: 0 }, "dcb"])
      equal([yield* remove(null, false), yield* list()], [{ removed: 1, spared: 1 }, "db"])
      equal([yield* remove(undefined, true), yield* list()], [{ removed: 2, spared: 0 }, ""])
    }
  ),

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
  }),

  "tells how many stored runs came before one in its session": Effect.fnUntraced(function* (store, tenantId) {
    const turn = { sessionId: "s", status: "succeeded" } as const
    yield* store.append(creation(tenantId, "foreign", { ...turn, actorId: "another" }))
    yield* store.append(creation(tenantId, "alone"))
    for (const runId of ["c", "b", "a"]) yield* store.append(creation(tenantId, runId, turn))
    const places = Effect.forEach(["c", "b", "a", "alone"], (runId) => store.placeInSession({ tenantId, runId }))
    equal(yield* places, [0, 1, 2, undefined])
    yield* store.remove({ tenantId, runId: "b" })
    equal(yield* places, [0, undefined, 1, undefined])
  })
}
