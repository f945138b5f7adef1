// node --expose-gc bench/soak.js [requests]: many runs in one process, on SQLite over HTTP. It fails if anything piles up.
import { readdirSync } from "node:fs"
import { join } from "node:path"
import { Effect, Layer, Metric, Redacted, RuntimeFlags } from "effect"
import { Webhook } from "../dist/http/index.js"
import { Harness, Quota, Redact, Subscription } from "../dist/index.js"
import { OpenAiProvider } from "../dist/integrations/openai/index.js"
import { SqliteStore } from "../dist/sqlite.js"
import { API_KEY, baseUrlOf, MODEL, TASK } from "./job.js"
import { home, startServer } from "./processes.js"
import { courses, inputs } from "./soakCourses.js"

const total = Number(process.argv[2] ?? 100_000)
const PARTS = 10
const CONCURRENCY = 50
const SENDERS = 16
const ALLOWED_HEAP_GROWTH = 4_000_000

const one = (n) => {
  const [name, expected, course] = courses[n % courses.length]
  return Effect.filterOrDie(
    course({ tenantId: `tenant-${n % 1_000}`, actorId: "sam", runId: `run-${n}`, task: TASK }),
    ({ status }) => status === expected,
    (outcome) => new Error(`Run ${n} (${name}) should be ${expected}: ${JSON.stringify(outcome)}`)
  )
}

const delivered = Effect.repeat(Effect.delay(Subscription.list, "100 millis"), {
  until: ([{ waiting, dead }]) => {
    if (dead > 0) throw new Error("An event could not be delivered")
    return waiting === 0
  }
})

const glance = Effect.map(Effect.delay(Metric.value(Metric.fiberActive), "70 millis"), ({ count }) => ({
  fibers: count,
  timers: process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length
}))

const reading = Effect.gen(function* () {
  yield* delivered
  // The sender goes on looking for events, so a single glance may catch it at work.
  const glances = yield* Effect.replicateEffect(glance, 5)
  globalThis.gc()
  return {
    heapBytes: process.memoryUsage().heapUsed,
    fibers: Math.min(...glances.map(({ fibers }) => fibers)),
    timers: Math.max(...glances.map(({ timers }) => timers)),
    descriptors: readdirSync("/dev/fd").length
  }
})

const server = await startServer()
const baseUrl = baseUrlOf(server.port, { deltas: 5, inputs })
const services = Webhook.layer({
  name: "soak",
  concurrency: SENDERS,
  kinds: ["approval.requested", "run.completed"],
  url: `${baseUrl}/events`,
  secret: Redacted.make(`whsec_${Buffer.alloc(32, "soak").toString("base64")}`)
}).pipe(
  Layer.provideMerge(
    Harness.layerWith({ redact: [Redact.cardNumbers], quotas: [Quota.modelCost({ usd: 1_000, per: "day" })] })
  ),
  Layer.provideMerge(SqliteStore.layer({ filename: join(home, "soak.db") })),
  Layer.merge(OpenAiProvider.layerConfig({ model: { id: MODEL }, apiKey: Redacted.make(API_KEY), baseUrl }))
)

const readings = await Effect.forEach(
  Array.from({ length: PARTS }, (_, part) => (part * total) / PARTS),
  (first) =>
    Effect.forEach(Array.from({ length: total / PARTS }), (_, n) => one(first + n), {
      concurrency: CONCURRENCY,
      discard: true
    }).pipe(Effect.zipRight(Effect.map(reading, (values) => ({ requests: first + total / PARTS, ...values }))))
).pipe(Effect.provide(services), Effect.provide(RuntimeFlags.enableRuntimeMetrics), Effect.runPromise)
server.stop()
console.table(readings)

// By the middle, the compiler has settled and the pool of connections is full.
const [middle, last] = [readings[PARTS / 2], readings.at(-1)]
const allowed = { heapBytes: ALLOWED_HEAP_GROWTH, fibers: 0, timers: 0, descriptors: CONCURRENCY + SENDERS }
const leaks = Object.keys(allowed).filter((name) => last[name] > middle[name] + allowed[name])
if (leaks.length > 0) throw new Error(`These kept growing: ${leaks.join(", ")}`)
