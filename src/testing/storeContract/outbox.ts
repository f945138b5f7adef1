import { deepStrictEqual as equal, ok } from "node:assert"
import * as Effect from "effect/Effect"
import type { Append, Delivery, Service } from "../../store/RunStore.js"
import { type Checks, creation, entry, following, range, subscribed, together } from "./support.js"

const named = (deliveries: ReadonlyArray<Delivery>): Array<string> =>
  deliveries.map(({ runId, sequence }) => `${runId}${sequence}`).sort()

/** Subscribes to the one kind that `heard` gives each entry. Both are named after the tenant. */
const subscriber = Effect.fnUntraced(function* (store: Service, tenantId: string) {
  yield* subscribed(store, { name: tenantId, kinds: [tenantId] })
  const claim = (now = 0, limit = 100) => store.claimDeliveries({ subscription: tenantId, now, until: now + 10, limit })
  return {
    claim,
    heard: (append: Append): Append => ({
      ...append,
      row: { ...append.row, updatedAt: 0 },
      kinds: append.entries.map(() => tenantId)
    }),
    claimOne: (now = 0) =>
      Effect.map(claim(now), ([delivery, ...others]) => {
        ok(delivery !== undefined && others.length === 0, "expected one delivery")
        return delivery
      })
  }
})

const delivered = { _tag: "Delivered" } as const
const dead = { _tag: "Dead", error: "gone" } as const

export const outboxChecks: Checks = {
  "queues the kinds that each subscription has asked for by then, with the append": Effect.fnUntraced(
    function* (store, tenantId) {
      const [some, all] = [`${tenantId}-1`, `${tenantId}-2`]
      const backlogs = Effect.map(store.subscriptions, (found) => found.filter(({ name }) => name.startsWith(tenantId)))
      const first = { ...creation(tenantId, "r", { updatedAt: 5 }), kinds: ["a"] }
      yield* store.append(first)
      yield* subscribed(store, { name: all, kinds: null })
      yield* subscribed(store, { name: some, kinds: ["a"] })
      yield* store.subscribe({ name: some, kinds: ["a.b", "c"] })
      const second = { ...following(first, { length: 4 }), kinds: ["a", "a.b", "c"] }
      equal(yield* store.append({ ...second, tallies: [{ counter: "c", amount: 1, max: 0 }] }), "over_quota")
      equal([yield* store.append(second), yield* store.append(second)], ["appended", "conflict"])
      yield* store.append(following(second))
      equal(yield* backlogs, [
        { name: some, kinds: ["a.b", "c"], waiting: 2, dead: 0 },
        { name: all, kinds: null, waiting: 3, dead: 0 }
      ])
      const claim = (subscription: string) => store.claimDeliveries({ subscription, now: 5, until: 6, limit: 9 })
      const key = { subscription: some, tenantId, runId: "r", sequence: 2 }
      equal(yield* claim(some), [{ ...key, attempts: 1, error: null, entry: entry(2), previousHash: entry(1).hash }])
      equal([yield* store.unsubscribe(all), yield* store.unsubscribe(all)], [true, false])
      equal(yield* claim(all), [])
      equal((yield* backlogs).length, 1)
    }
  ),

  "delivers in order within a run, and a stuck run holds up no other": Effect.fnUntraced(function* (store, tenantId) {
    const { heard, claim, claimOne } = yield* subscriber(store, tenantId)
    const stuck = heard(creation(tenantId, "a", { length: 2 }))
    yield* store.append(stuck)
    const first = yield* claimOne()
    equal(first.previousHash, null)
    ok(yield* store.settleDelivery(first, { _tag: "PutOff", until: 50, error: "500" }))
    yield* store.append(heard(following(stuck)))
    yield* store.append(heard(creation(tenantId, "b", { length: 2 })))
    for (const expected of ["b0", "b1"]) {
      const delivery = yield* claimOne()
      equal([named([delivery]), yield* claim()], [[expected], []])
      ok(yield* store.settleDelivery(delivery, delivered))
    }
    equal(yield* claim(49), [])
    const again = yield* claimOne(50)
    equal(again, { ...first, attempts: 2, error: "500" })
    yield* store.settleDelivery(again, { _tag: "PutOff", until: 90, error: "any\0text" })
    yield* store.settleDelivery(again, delivered)
    equal(named(yield* claim(50)), ["a1"])
  }),

  "leases a delivery to one claimant, and ignores one whose lease was taken over": Effect.fnUntraced(
    function* (store, tenantId) {
      const { heard, claim } = yield* subscriber(store, tenantId)
      yield* together(range(20).map((n) => store.append(heard(creation(tenantId, `r${n}.`, { length: 2 })))))
      const claims = yield* together(range(5).map(() => claim(0, 3)))
      ok(claims.every(({ length }) => length <= 3))
      const taken = [...claims.flat(), ...(yield* claim(0))]
      equal(
        named(taken),
        range(20)
          .map((n) => `r${n}.0`)
          .sort()
      )
      equal([yield* claim(9), named(yield* claim(10))], [[], named(taken)])
      for (const late of taken.slice(0, 1)) {
        const settle = (outcome: Parameters<Service["settleDelivery"]>[1]) => store.settleDelivery(late, outcome)
        equal([yield* settle(dead), yield* settle({ _tag: "PutOff", until: 0, error: null })], [false, false])
        equal(yield* claim(10), [])
        equal([yield* settle(delivered), yield* settle(delivered)], [true, false])
      }
    }
  ),

  "goes on past a dead letter, lists them by pages, and sends them again in order": Effect.fnUntraced(
    function* (store, tenantId) {
      const { heard, claim } = yield* subscriber(store, tenantId)
      const [subscription, other] = [tenantId, `${tenantId}-other`]
      for (const [tenant, runId] of [
        [other, "a"],
        [tenantId, "c"],
        [tenantId, "b"]
      ] as const) {
        yield* store.append(heard(creation(tenant, runId, { length: 2 })))
      }
      for (const _ of range(2)) for (const delivery of yield* claim()) ok(yield* store.settleDelivery(delivery, dead))
      equal(yield* claim(99), [])
      const page = yield* store.deadLetters({ subscription, limit: 3 })
      equal(
        page.map(({ runId, entry, error }) => [runId, entry.sequence, error]),
        [
          ["b", 0, "gone"],
          ["b", 1, "gone"],
          ["c", 0, "gone"]
        ]
      )
      equal(named(yield* store.deadLetters({ subscription, limit: 9, after: page[2] })), ["a0", "a1", "c1"])
      equal(named(yield* store.deadLetters({ subscription, limit: 9, tenantId: other })), ["a0", "a1"])

      equal(yield* store.redeliver({ subscription, tenantId, runId: "c", sequence: 1 }), 1)
      for (const discarded of page.slice(0, 1)) ok(yield* store.settleDelivery(discarded, delivered))
      equal(yield* store.redeliver({ subscription, tenantId }), 2)
      const again = yield* claim()
      equal(
        [named(again), again.map(({ attempts }) => attempts)],
        [
          ["b1", "c0"],
          [1, 1]
        ]
      )
      equal([yield* store.redeliver({ subscription }), yield* store.redeliver({ subscription })], [2, 0])
    }
  ),

  "prunes no tree that has deliveries, and deletes one with them": Effect.fnUntraced(function* (store, tenantId) {
    const { heard, claim, claimOne } = yield* subscriber(store, tenantId)
    const ended = { status: "succeeded", updatedAt: 0 } as const
    yield* store.append(heard(creation(tenantId, "dead", ended)))
    yield* store.settleDelivery(yield* claimOne(), dead)
    for (const runId of ["quiet", "root"]) yield* store.append(creation(tenantId, runId, ended))
    yield* store.append(heard(creation(tenantId, "child", { ...ended, rootId: "root" })))
    const prune = { tenantId, updatedBefore: 1 }
    equal(yield* store.remove(prune), { removed: 1, spared: 2 })
    equal(yield* store.remove({ ...prune, includeOpen: true }), { removed: 0, spared: 2 })
    equal(yield* store.remove({ ...prune, runId: "root" }), { removed: 0, spared: 1 })
    yield* store.settleDelivery(yield* claimOne(), delivered)
    equal(yield* store.remove(prune), { removed: 1, spared: 1 })
    yield* store.append(heard(creation(tenantId, "waiting", ended)))
    equal(yield* store.remove({ tenantId }), { removed: 2, spared: 0 })
    equal([yield* claim(), yield* store.deadLetters({ subscription: tenantId, limit: 9 })], [[], []])
  })
}
