// Do 100,000 paused runs cost more memory, or a slower inbox or resume, than 1,000? Run with `npm run bench:paused`.
import { deepStrictEqual, strictEqual } from "node:assert"
import { spawnSync } from "node:child_process"
import { setImmediate } from "node:timers/promises"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Array as Arrays, Context, Effect, Layer, Random, Schema } from "effect"
import { Agent, Harness, RunStore, type StoreError, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { Chain } from "../src/harness/journal/chain.js"
import { signPending, unverifiedPending } from "../src/harness/journal/pendingEntries.js"
import { compare, databases, maxSlowdown, runIdOf, timed } from "./sizes.js"

const few = 1_000
const many = 100_000
// Running all of them would take most of the time, so one in ten is run and the others are copies of it.
const perOriginal = 10
const maxHeapGrowth = 1.2

let payments = 0
const refund = Tool.make("issue_refund", {
  description: "Refund an order",
  input: Schema.Struct({ cents: Schema.Int }),
  effect: "write",
  run: () => Effect.sync(() => ++payments)
})
const agent = Agent.make("support", { instructions: "Resolve the ticket.", tools: [refund] })
const provider = FakeProvider.layer([{ calls: [{ name: "issue_refund", input: { cents: 25_000 } }] }, "Refunded"])
const tenantId = "acme"

const chain = new Chain({})

/** A run's journal under another id, chained anew so that it verifies. */
const copyOf = ({ row, entries: originals }: RunStore.StoredRun, runId: string): RunStore.Append => {
  const key = { tenantId, runId }
  const entries: Array<RunStore.Entry> = []
  for (const { body } of originals) entries.push(chain.link(key, entries.at(-1), body.replaceAll(row.runId, runId)))
  const copy = { ...row, runId, seal: chain.seal(key, entries.at(-1) as RunStore.Entry) }
  return {
    row: {
      ...copy,
      pendingEntries: signPending(chain, copy, null, unverifiedPending(row) ?? { task: "", pending: [] })
    },
    expected: 0,
    entries
  }
}

/** One tenant's runs in a store of their own. */
const makeOffice = Effect.fnUntraced(function* (layer: Layer.Layer<RunStore.RunStore, StoreError>) {
  const services = yield* Layer.build(Layer.provideMerge(Layer.fresh(Harness.layer), layer))
  const harness = Context.get(services, Harness.Harness)
  const store = Context.get(services, RunStore.RunStore)
  const resumed = new Set<number>()
  let started = 0

  const pause = (n: number) =>
    Effect.map(
      harness.run(agent, { tenantId, actorId: "sam", runId: runIdOf(n), task: "Refund order 1042" }),
      (outcome) => {
        if (outcome.status !== "waiting_for_approval") throw new Error(`Run ${n} is ${outcome.status}`)
        return outcome
      }
    )

  const pauseAndCopy = Effect.fnUntraced(function* (n: number) {
    yield* pause(n)
    const original = yield* Effect.flatMap(store.load({ tenantId, runId: runIdOf(n) }), Effect.fromNullable)
    const copies = Arrays.range(n + 1, n + perOriginal - 1).map((other) => copyOf(original, runIdOf(other)))
    yield* Effect.forEach(copies, store.append, { concurrency: "unbounded" })
  })

  const fillTo = Effect.fnUntraced(function* (count: number) {
    for (; started < count; started += few) {
      const originals = Arrays.makeBy(few / perOriginal, (at) => started + at * perOriginal)
      yield* Effect.forEach(originals, pauseAndCopy, { concurrency: "unbounded" })
    }
  })

  const cursorHalfway = Effect.gen(function* () {
    let cursor: string | undefined
    for (let seen = 0; seen < started / 2; seen += 500) {
      cursor = (yield* harness.inbox({ tenantId, limit: 500, cursor })).nextCursor
    }
    return cursor
  })

  const timePage = (cursor?: string) =>
    timed(harness.inbox({ tenantId, cursor }), ({ runs }) => strictEqual(runs.length, 50))

  /** Resumes a run chosen at random, and pauses a new one in its place. */
  const timeResume = Effect.gen(function* () {
    const n = yield* Effect.repeat(Random.nextIntBetween(0, started), { while: (n) => resumed.has(n) })
    resumed.add(n)
    const { pending, checkpointId } = yield* pause(n)
    const kim = { tenantId, actorId: "kim" }
    for (const { id } of pending)
      yield* harness.decide({ ...kim, runId: runIdOf(n), pendingId: id, verdict: "approve" })
    yield* pause(started++)
    const paidBefore = payments
    return yield* timed(harness.resume(agent, { ...kim, checkpointId }), ({ status }) =>
      deepStrictEqual([status, payments], ["succeeded", paidBefore + 1])
    )
  })

  return { fillTo, cursorHalfway, timePage, timeResume }
})

const megabytesInUse = Effect.promise(async () => {
  if (globalThis.gc === undefined) throw new Error("This needs node's --expose-gc")
  // Native memory is freed a turn after the collection.
  globalThis.gc()
  await setImmediate()
  globalThis.gc()
  const { heapUsed, rss } = process.memoryUsage()
  return { heap: heapUsed / 1e6, rss: rss / 1e6 }
})

const measure = Effect.fnUntraced(function* (newStore: Effect.Effect<Layer.Layer<RunStore.RunStore, StoreError>>) {
  const [small, large] = [yield* makeOffice(yield* newStore), yield* makeOffice(yield* newStore)]
  yield* small.fillTo(few)
  const heaps: Array<number> = []
  for (const count of [few, many / 10, many / 2, many]) {
    yield* large.fillTo(count)
    const { heap, rss } = yield* megabytesInUse
    heaps.push(heap)
    console.log(`  ${count} paused: heap ${heap.toFixed(1)} MB, resident ${rss.toFixed(0)} MB`)
  }
  let isMet = Math.max(...heaps) <= Math.min(...heaps) * maxHeapGrowth

  const operations = {
    "inbox, first page": [small.timePage(), large.timePage()],
    "inbox, middle page": [small.timePage(yield* small.cursorHalfway), large.timePage(yield* large.cursorHalfway)],
    resume: [small.timeResume, large.timeResume]
  } as const
  for (const [name, pair] of Object.entries(operations)) isMet = (yield* compare(name, pair, [few, many])) && isMet
  return isMet
})

const [, script = "", chosen] = process.argv
if (chosen === undefined) {
  // A process for each, so that one's memory is not counted against the other.
  for (const name of Object.keys(databases)) {
    const { status } = spawnSync(process.execPath, [...process.execArgv, script, name], { stdio: "inherit" })
    if (status !== 0) process.exitCode = 1
  }
} else if (chosen === "SQLite" || chosen === "PostgreSQL") {
  console.log(chosen)
  Effect.flatMap(databases[chosen], measure).pipe(
    Effect.filterOrDieMessage((isMet) => isMet, `Over ${maxSlowdown}x the time, or ${maxHeapGrowth}x the heap`),
    Effect.provide(provider),
    Effect.withRandom(Random.make(1)),
    Effect.scoped,
    NodeRuntime.runMain
  )
} else {
  throw new Error(`Expected SQLite or PostgreSQL, and got ${chosen}`)
}
