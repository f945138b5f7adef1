// node --expose-gc bench/soak.js [runs]: many runs in one process, on SQLite over HTTP. It fails if anything piles up.
import { readdirSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { Effect, Layer, Metric, RuntimeFlags, Schema, Stream } from "effect"
import { Agent, Harness, Policy, Provider, Tool } from "../dist/index.js"
import { chatCompletionsAdapter, httpSend } from "../dist/model/adapters.js"
import { SqliteStore } from "../dist/sqlite.js"
import { baseUrlOf, MODEL, resultFor, TASK } from "./job.js"
import { home, startServer } from "./processes.js"

const total = Number(process.argv[2] ?? 100_000)
const PARTS = 10
const CONCURRENCY = 50
const ALLOWED_HEAP_GROWTH = 4_000_000

const lookup = Tool.make("lookup_0", {
  description: "Look up one record",
  input: Schema.Struct({ id: Schema.Int }),
  effect: "write",
  run: async ({ id }) => resultFor(id)
})
const agent = Agent.make("soak", {
  instructions: "",
  tools: [lookup],
  policy: { lookup_0: ({ roles }) => (roles.length > 0 ? Policy.ask("always") : Policy.allow) },
  budget: { maxDuration: "1 hour" }
})

const pause = (request) => Harness.run(agent, { ...request, roles: ["new"] })
const approve = ({ tenantId, runId }, pendingId) =>
  Harness.decide({ tenantId, runId, actorId: "kim", pendingId, verdict: "approve" })
const inSession = (request, turn) =>
  Harness.run(agent, { ...request, runId: `${request.runId}-${turn}`, sessionId: request.runId })

/** Each way that a run can go, and the status that it must end in. */
const courses = [
  ["succeeded", (request) => Effect.zipRight(inSession(request, "first"), inSession(request, "second"))],
  ["limited", (request) => Harness.run(agent, { ...request, budget: { maxSteps: 1 } })],
  ["waiting_for_approval", pause],
  ["cancelled", (request) => Effect.zipRight(pause(request), Harness.cancel(request))],
  [
    "succeeded",
    (request) =>
      Effect.flatMap(pause(request), ({ pending, checkpointId }) =>
        Effect.all([Harness.awaitDecisions(request), approve(request, pending[0].id)], { concurrency: 2 }).pipe(
          Effect.zipRight(Harness.resume(agent, { ...request, checkpointId }))
        )
      )
  ],
  [
    "succeeded",
    (request) =>
      Effect.zipRight(Stream.runDrain(Stream.take(Harness.stream(agent, request), 2)), Harness.recover(agent, request))
  ]
]

const one = (n) => {
  const [expected, course] = courses[n % courses.length]
  return Effect.filterOrDie(
    course({ tenantId: `tenant-${n % 1_000}`, actorId: "sam", runId: `run-${n}`, task: TASK }),
    ({ status }) => status === expected,
    (outcome) => new Error(`Run ${n} should be ${expected}: ${JSON.stringify(outcome)}`)
  )
}

const reading = Effect.gen(function* () {
  yield* Effect.promise(() => sleep(500))
  globalThis.gc()
  const resources = process.getActiveResourcesInfo()
  return {
    heapBytes: process.memoryUsage().heapUsed,
    fibers: (yield* Metric.value(Metric.fiberActive)).count,
    timers: resources.filter((kind) => kind === "Timeout").length,
    descriptors: readdirSync("/dev/fd").length
  }
})

const server = await startServer()
const url = `${baseUrlOf(server.port, { steps: 2, deltas: 5 })}/chat/completions`
const readings = await Effect.forEach(
  Array.from({ length: PARTS }, (_, part) => (part * total) / PARTS),
  (first) =>
    Effect.forEach(Array.from({ length: total / PARTS }), (_, n) => one(first + n), {
      concurrency: CONCURRENCY,
      discard: true
    }).pipe(Effect.zipRight(Effect.map(reading, (values) => ({ runs: first + total / PARTS, ...values }))))
).pipe(
  Effect.provide(
    Provider.layerModel(chatCompletionsAdapter(httpSend({ url, fields: { stream: true } })), { model: { id: MODEL } })
  ),
  Effect.provide(Layer.provide(Harness.layer, SqliteStore.layer({ filename: join(home, "soak.db") }))),
  Effect.provide(RuntimeFlags.enableRuntimeMetrics),
  Effect.runPromise
)
server.stop()
console.table(readings)

// By the middle, the compiler has settled and the pool of connections is full.
const [middle, last] = [readings[PARTS / 2], readings.at(-1)]
const allowed = { heapBytes: ALLOWED_HEAP_GROWTH, fibers: 0, timers: 0, descriptors: CONCURRENCY }
const leaks = Object.keys(allowed).filter((name) => last[name] > middle[name] + allowed[name])
if (leaks.length > 0) throw new Error(`These kept growing: ${leaks.join(", ")}`)
