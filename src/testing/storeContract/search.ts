import { deepStrictEqual as equal } from "node:assert"
import * as Effect from "effect/Effect"
import type { ListQuery, Removal, Service, Spending, UsageQuery } from "../../store/RunStore.js"
import { type Checks, creation, following, runIds, spending } from "./support.js"

const fill = (store: Service, tenantId: string) =>
  Effect.forEach(
    [
      ["a", "ann", "desk", ["x", "y"]],
      ["b", "ann", "payer", ["x"]],
      ["c", "bob", "desk", ["x", "y"]],
      ["d", "bob", "payer", []],
      ["e", "ann", "desk", ["y", "x"]]
    ] as const,
    ([runId, actorId, agent, labels], createdAt) => {
      const status = runId === "e" ? "running" : "succeeded"
      return store.append({ ...creation(tenantId, runId, { actorId, agent, createdAt, status }), labels })
    }
  )

export const searchChecks: Checks = {
  "finds runs by actor, agent, time and labels, alone and together": Effect.fnUntraced(function* (store, tenantId) {
    yield* fill(store, tenantId)
    yield* fill(store, `${tenantId}-other`)
    const cases: Array<[Partial<ListQuery>, string]> = [
      [{ agent: "payer" }, "db"],
      [{ actorId: "ann", agent: "desk" }, "ea"],
      [{ from: 1, to: 3 }, "cb"],
      [{ labels: [] }, "edcba"],
      [{ labels: ["x"] }, "ecba"],
      [{ labels: ["x", "y"] }, "eca"],
      [{ labels: ["x", "z"] }, ""],
      [{ labels: ["x"], actorId: "bob" }, "c"],
      [{ labels: ["y"], actorId: "ann", status: "succeeded" }, "a"],
      [{ labels: ["x"], agent: "desk", from: 1, to: 4 }, "c"],
      [{ labels: ["x"], agent: "desk", limit: 1, after: { createdAt: 2, runId: "c" } }, "a"]
    ]
    for (const [filter, found] of cases) {
      equal([filter, runIds(yield* store.list({ tenantId, limit: 9, ...filter })).join("")], [filter, found])
    }
  }),

  "removes by the same filters": Effect.fnUntraced(function* (store, prefix) {
    const cases: Array<[Partial<Removal>, left: string, spared: number]> = [
      [{ requestedBy: "ann" }, "edc", 1],
      [{ agent: "payer" }, "eca", 0],
      [{ from: 1, to: 3 }, "eda", 0],
      [{ from: 3 }, "ecba", 1],
      [{ labels: ["x", "y"] }, "edb", 1],
      [{ labels: ["y"], requestedBy: "ann", includeOpen: true }, "dcb", 0]
    ]
    for (const at of cases.keys()) yield* fill(store, `${prefix}-${at}`)
    for (const [at, [filter, left, spared]] of cases.entries()) {
      const tenantId = `${prefix}-${at}`
      equal([filter, yield* store.remove({ tenantId, ...filter })], [filter, { removed: 5 - left.length, spared }])
      equal(runIds(yield* store.list({ tenantId, limit: 9 })).join(""), left)
    }
  }),

  "adds up usage with the append, and keeps it until it is forgotten": Effect.fnUntraced(function* (store, tenantId) {
    const spent = (day: string, agent: string, model: string, costUsd: number): Spending => ({
      ...spending,
      day,
      agent,
      model,
      costUsd
    })
    const first = {
      ...creation(tenantId, "a", { actorId: "ann" }),
      spending: [spent("2026-11-30", "desk", "big", 1), spent("2026-11-30", "desk", "big", 2)]
    }
    const second = { ...following(first), spending: [spent("2026-12-01", "payer", "big", 4)] }
    const bobs = (tenant: string) => ({
      ...creation(tenant, "b", { actorId: "bob" }),
      spending: [spent("2026-12-01", "desk", "small", 0.5)]
    })
    yield* Effect.forEach([first, second, second, bobs(tenantId), bobs(`${tenantId}-other`)], store.append)
    yield* store.remove({ tenantId, includeOpen: true, freeIds: true })
    const costs = (query: Omit<UsageQuery, "tenantId">) =>
      Effect.map(store.usage({ tenantId, ...query }), (groups) => groups.map(({ key, costUsd }) => `${key} ${costUsd}`))
    equal(yield* costs({ by: "day" }), ["2026-11-30 3", "2026-12-01 4.5"])
    equal(yield* costs({ by: "actor" }), ["ann 7", "bob 0.5"])
    equal(yield* costs({ by: "agent", from: "2026-12-01" }), ["desk 0.5", "payer 4"])
    equal(yield* costs({ by: "model", to: "2026-12-01" }), ["big 3"])
    equal((yield* store.usage({ tenantId, by: "model" }))[1], { ...spending, key: "small", costUsd: 0.5 })
    yield* store.remove({ tenantId, requestedBy: "ann", forgetUsage: true })
    equal([yield* costs({ by: "actor" }), yield* costs({ by: "model" })], [["bob 0.5"], ["big 7", "small 0.5"]])
    yield* store.remove({ tenantId, forgetUsage: true })
    equal(yield* costs({ by: "day" }), [])
    equal((yield* store.usage({ tenantId: `${tenantId}-other`, by: "day" })).length, 1)
  })
}
