// Do a search and a month's usage take longer among 100,000 runs than among 10,000? Run with `npm run bench:search`.
import { strictEqual } from "node:assert"
import { loadavg } from "node:os"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Array as Arrays, Context, Effect, Layer, Random } from "effect"
import { Harness, RunStore, type StoreError } from "effect-harness"
import { labelsOf } from "../src/store/indexing.js"
import { creation, spending } from "../src/testing/storeContract/support.js"
import { compare, databases, maxSlowdown, runIdOf, timed } from "./sizes.js"

const sizes = [10_000, 100_000] as const
const tenantId = "acme"
const runsPerCustomer = 10
const december = Date.UTC(2026, 11)
const monthMillis = 31 * 86_400_000

/** All runs fall in one month, so that it is ten times as busy in the larger store. No journal is read, so they are bare. */
const runAt = (n: number, count: number): RunStore.Append => {
  const createdAt = december + Math.floor((n / count) * monthMillis)
  const [agent, day] = [`agent-${n % 3}`, new Date(createdAt).toISOString().slice(0, 10)]
  const summary = JSON.stringify({ task: "Refund order 1042", costUsd: spending.costUsd, writes: 1 })
  return {
    ...creation(tenantId, runIdOf(n), { agent, actorId: `user-${n % 47}`, status: "succeeded", createdAt, summary }),
    labels: labelsOf({ channel: "email", customer: `c${n % (count / runsPerCustomer)}` }),
    spending: [{ ...spending, day, agent, model: `model-${n % 2}` }]
  }
}

const operationsOn = Effect.fnUntraced(function* (layer: Layer.Layer<RunStore.RunStore, StoreError>, count: number) {
  const services = yield* Layer.build(Layer.provideMerge(Layer.fresh(Harness.layer), layer))
  const [harness, store] = [Context.get(services, Harness.Harness), Context.get(services, RunStore.RunStore)]
  for (const part of Arrays.chunksOf(Arrays.range(0, count - 1), 1_000)) {
    yield* Effect.forEach(part, (n) => store.append(runAt(n, count)), { concurrency: "unbounded" })
  }
  const search = (filters: Omit<Harness.ListRequest, "tenantId">, expected: number) =>
    timed(harness.list({ tenantId, ...filters }), ({ runs }) => strictEqual(runs.length, expected))
  const anyCustomer = (beside: Record<string, string>) =>
    Effect.flatMap(Random.nextIntBetween(0, count / runsPerCustomer), (n) =>
      search({ metadata: { ...beside, customer: `c${n}` } }, runsPerCustomer)
    )
  const month = (by: "day" | "actor" | "model") =>
    timed(harness.usage({ tenantId, by, from: december, to: december + monthMillis }), ({ total }) =>
      strictEqual(total.costUsd, count * spending.costUsd)
    )
  return {
    "a customer's 10 runs": anyCustomer({}),
    "the same, beside a label that all runs have": anyCustomer({ channel: "email" }),
    "50 runs with a label that all have": search({ metadata: { channel: "email" } }, 50),
    "50 runs of an actor": search({ actorId: "user-7" }, 50),
    "a month's usage by day": month("day"),
    "a month's usage by actor": month("actor"),
    "a month's usage by model": month("model")
  }
})

const chosen = Object.entries(databases).filter(([name]) => name === (process.argv[2] ?? name))
if (chosen.length === 0) throw new Error(`Expected SQLite or PostgreSQL, and got ${process.argv[2]}`)

Effect.forEach(chosen, ([database, start]) =>
  Effect.gen(function* () {
    const newStore = yield* start
    const [small, large] = [
      yield* operationsOn(yield* newStore, sizes[0]),
      yield* operationsOn(yield* newStore, sizes[1])
    ]
    console.log(`${database}, load average ${loadavg()[0]}`)
    const names = Object.keys(small) as Array<keyof typeof small>
    return yield* Effect.forEach(names, (name) => compare(name, [small[name], large[name]], sizes))
  }).pipe(Effect.scoped)
).pipe(
  Effect.filterOrDieMessage((verdicts) => verdicts.flat().every(Boolean), `Over ${maxSlowdown}x the time`),
  Effect.withRandom(Random.make(1)),
  NodeRuntime.runMain
)
