import { deepStrictEqual as equal } from "node:assert"
import * as Effect from "effect/Effect"
import type { Append, Service, Tally } from "../../store/RunStore.js"
import { type Checks, creation, following, range, together } from "./support.js"

const tallying = (append: Append, ...tallies: Array<Tally>): Append => ({ ...append, tallies })

const levelsIn =
  (store: Service, tenantId: string) =>
  (now: number, ...counters: Array<string>) =>
    Effect.map(store.counters({ tenantId, counters, now }), (levels) => levels.map(({ used, held }) => [used, held]))

export const quotaChecks: Checks = {
  "adds all of an append's tallies, or writes nothing when one would pass its max": Effect.fnUntraced(
    function* (store, tenantId) {
      const levels = levelsIn(store, tenantId)
      const first = tallying(
        creation(tenantId, "r"),
        { counter: "a", amount: 7, max: 10 },
        { counter: "é'", amount: 1 }
      )
      equal(yield* store.append(first), "appended")
      const next = (amount: number) =>
        tallying(following(first), { counter: "a", amount, max: 10 }, { counter: "é'", amount: 1, max: 9 })
      equal(yield* store.append(next(4)), "over_quota")
      equal((yield* store.load(first.row))?.row, first.row)
      equal(yield* levels(0, "é'", "none", "a"), [
        [1, 0],
        [0, 0],
        [7, 0]
      ])
      equal(yield* store.append(next(3)), "appended")
      equal(yield* store.append(next(3)), "conflict")
      equal(yield* store.append(next(0)), "conflict")

      const other = tallying(creation(tenantId, "other"), { counter: "a", amount: 1, max: 10 })
      equal(yield* store.append(other), "over_quota")
      equal(yield* store.load(other.row), undefined)
      equal(yield* store.append({ ...other, row: { ...other.row, tenantId: `${tenantId}-other` } }), "appended")
      yield* store.append(tallying(following(next(3)), { counter: "a", amount: -1 }))
      equal(yield* store.append(other), "appended")
      yield* store.remove({ tenantId, includeOpen: true })
      equal(yield* store.append(other), "deleted")
      equal(yield* levels(0, "a", "é'"), [
        [10, 0],
        [2, 0]
      ])
    }
  ),

  "forgets only the tenant's counters of months that are over everywhere": Effect.fnUntraced(
    function* (store, tenantId) {
      const past = ["2025-12/a", "2026-01-31T23:00-12:00/a", ...range(450).map((n) => `2026-01-05/${n}`)]
      const kept = ["1a2b3c", "2026-02-01/a", "2026-02/a", "ever/a"]
      const all = [...past, ...kept].sort().map((counter) => ({ counter, amount: 1 }))
      const other = `${tenantId}-other`
      for (const id of [tenantId, other]) yield* store.append(tallying(creation(id, "r"), ...all))
      const usedIn = (id: string, counters: Array<string>) =>
        Effect.map(levelsIn(store, id)(0, ...counters), (levels) => [...new Set(levels.map(([used]) => used))])
      const prune = (time: string) => store.remove({ tenantId, updatedBefore: 0, countersEndedBy: Date.parse(time) })
      yield* prune("2026-02-01T11:00Z")
      equal([yield* usedIn(tenantId, past.slice(0, 1)), yield* usedIn(tenantId, past.slice(1))], [[0], [1]])
      yield* prune("2026-02-02T00:00Z")
      equal([yield* usedIn(tenantId, past), yield* usedIn(tenantId, kept), yield* usedIn(other, past)], [[0], [1], [1]])
    }
  ),

  "counts exactly up to the largest safe integer": Effect.fnUntraced(function* (store, tenantId) {
    const max = Number.MAX_SAFE_INTEGER
    const take = (runId: string, amount: number) =>
      store.append(tallying(creation(tenantId, runId), { counter: "c", amount, max }))
    equal([yield* take("a", max - 1), yield* take("b", 2), yield* take("c", 1)], ["appended", "over_quota", "appended"])
    equal(yield* levelsIn(store, tenantId)(0, "c"), [[max, 0]])
  }),

  "counts a hold while its run's lease lasts, until it is replaced": Effect.fnUntraced(function* (store, tenantId) {
    const levels = levelsIn(store, tenantId)
    const leased = { owner: 0, updatedAt: 0, dueAt: 100 }
    const holding = (append: Append, hold?: number, amount = 0) =>
      tallying(append, { counter: "c", amount, hold, max: 10 })
    const a1 = holding(creation(tenantId, "a", leased), 6)
    const b1 = (updatedAt: number) => holding(creation(tenantId, "b", { ...leased, updatedAt, dueAt: 300 }), 5)
    yield* store.append(a1)
    equal(yield* store.append(b1(0)), "over_quota")
    equal(yield* store.append(holding(following(a1), undefined, 5)), "over_quota")
    const a2 = holding(following(a1), 8, 2)
    equal(yield* store.append(a2), "appended")
    equal([yield* levels(99, "c"), yield* levels(100, "c")], [[[2, 8]], [[2, 0]]])
    yield* store.renewLease(a1.row, 0, 200)
    equal([yield* store.append(b1(199)), yield* store.append(b1(200))], ["over_quota", "appended"])
    equal(yield* levels(0, "c"), [[2, 13]])

    const paused = following(a2, { owner: null })
    yield* store.append(paused)
    equal(yield* levels(0, "c"), [[2, 5]])
    yield* store.append(holding(following(paused, leased), 0, 1))
    equal(yield* levels(0, "c"), [[3, 5]])
    yield* store.remove({ tenantId, runId: "b", includeOpen: true })
    equal(yield* levels(0, "c"), [[3, 0]])
  }),

  "gives racing appends all that fits and no more, and a refusal harms no other": Effect.fnUntraced(
    function* (store, tenantId) {
      const take = (n: number): Array<Tally> => [
        { counter: "a", amount: n % 2 === 0 ? 1_000 : 3, max: 31 },
        { counter: "b", amount: 0, hold: 1, max: 100 }
      ]
      const appends = range(60).map((n) =>
        tallying(creation(tenantId, `r${n}`, { owner: 0, updatedAt: 0, dueAt: 1 }), ...(n < 50 ? take(n) : []))
      )
      const results = yield* together(appends.map(store.append))
      equal(results.filter((result) => result === "over_quota").length, 40)
      equal(new Set(results.slice(50)), new Set(["appended"]))
      equal((yield* store.list({ tenantId, limit: 100 })).length, 20)
      equal(yield* levelsIn(store, tenantId)(0, "a", "b"), [
        [30, 0],
        [0, 10]
      ])
    }
  ),

  "refuses nothing for the sake of an append that was not written": Effect.fnUntraced(function* (store, tenantId) {
    const whole = { counter: "c", amount: 10, max: 10 }
    const stale = tallying(following(creation(tenantId, "missing")), whole)
    const fresh = tallying(creation(tenantId, "r"), whole)
    equal(yield* together([store.append(stale), store.append(fresh)]), ["conflict", "appended"])
  })
}
