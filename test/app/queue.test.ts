import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as TestClock from "effect/TestClock"
import type * as Tracer from "effect/Tracer"
import { Agent, Harness, RunStore, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { expect } from "vitest"
import { requestOf, scenario } from "./site.js"

const key = (runId: string) => ({ tenantId: "acme", runId })
const ids = (count: number) => Array.from({ length: count }, (_, at) => `r${count - at}`)

/** An app whose runs each spend a second in `work`. */
const workingApp = (work: (tenantId: string) => Effect.Effect<unknown>) => {
  const run = (_, { tenantId }) => work(tenantId)
  const tools = [Tool.make("work", { description: "Work", input: Schema.Struct({}), effect: "read", run })]
  return {
    agents: [Agent.make("clerk", { instructions: "Work.", tools })],
    providers: { fake: FakeProvider.layer([{ calls: [{ name: "work" }] }, "Done"]) }
  }
}

scenario("starts past the limit wait, and go in their order", function* ({ boot, reaches, release, held }) {
  const [one, two] = yield* Effect.all([boot({ maxRunsPerTenant: 1 }), boot({ maxRunsPerTenant: 1 })])
  for (const [at, runId] of ids(6).entries()) yield* (at % 2 ? one : two).start(runId, "hold")
  const { runs } = yield* Harness.list({ tenantId: "acme" })
  expect(runs.map(({ status, queued }) => [status, queued])).toEqual([
    ["running", undefined],
    ...Array(5).fill(["running", true])
  ])
  yield* release
  expect([...(yield* reaches("r1", "run.completed"))].slice(0, 3)).toEqual([
    "run.started",
    "run.resumed",
    "model.started"
  ])
  expect(held).toEqual(ids(6))
})

scenario("a wait is not charged, and outlives a restart", function* ({ boot, reaches, release }) {
  const first = yield* boot({ maxRunsPerTenant: 1, drainTimeout: 0, sweepInterval: "1 minute" })
  yield* first.start("busy", "hold")
  const request = { ...requestOf("r1", "greet"), budget: { maxDuration: 1_000 } }
  yield* first.dispatcher.start({ agent: "clerk", request })
  yield* TestClock.adjust("2 minutes")
  expect(yield* Harness.inspect(key("r1"))).toMatchObject({ queued: true, leaseExpiresAt: undefined })
  yield* first.stop
  yield* release
  yield* boot({ maxRunsPerTenant: 1 })
  expect([...(yield* reaches("r1", "run.completed"))]).not.toContain("run.recovered")
  expect((yield* Harness.inspect(key("r1"))).usage.durationMillis).toBe(0)
})

scenario("only a full queue refuses, and a cancelled run makes room", function* ({ boot, reaches, release, held }) {
  const { start } = yield* boot({ maxRunsPerTenant: 1, maxQueuedPerTenant: 2 })
  const answers = yield* Effect.forEach(ids(5), (runId) => Effect.either(start(runId, "hold")), { concurrency: 5 })
  expect(answers.map((answer) => answer.left?._tag)).toEqual([...Array(3), "TenantBusy", "TenantBusy"])
  yield* start("r3", "hold")
  yield* start("r1", "greet", "globex")
  expect((yield* Effect.flip(start("r3", "other")))._tag).toBe("RunConflict")
  yield* TestClock.adjust("5 seconds")
  expect(yield* Harness.cancel(key("r4"))).toMatchObject({ status: "cancelled", usage: { durationMillis: 0 } })
  expect([...(yield* reaches("r4", "run.cancelled"))]).toEqual(["run.started", "run.cancelled"])
  yield* start("r2", "hold")
  yield* release
  yield* reaches("r2", "run.completed")
  expect(held).toEqual(["r5", "r3", "r2"])
})

scenario("a flood over three dispatchers keeps its limit, and holds up no other tenant", function* ({ boot }) {
  let [running, most] = [0, 0]
  const second = Effect.acquireUseRelease(
    Effect.sync(() => (most = Math.max(most, ++running))),
    () => Effect.sleep("1 second"),
    () => Effect.sync(() => running--)
  )
  const app = workingApp((tenantId) => (tenantId === "acme" ? second : Effect.void))
  const servers = yield* Effect.forEach([1, 2, 3], () => boot({ maxRunsPerTenant: 5 }, app))
  yield* Effect.forEach(ids(60), (runId, at) => servers[at % 3].start(runId, "go"), { concurrency: "unbounded" })
  yield* servers[0].start("r1", "go", "globex")
  expect((yield* Harness.inspect({ tenantId: "globex", runId: "r1" })).queued).toBeUndefined()
  const succeeded = Effect.map(Harness.list({ tenantId: "acme", status: "succeeded", limit: 99 }), ({ runs }) => runs)
  while ((yield* succeeded).length < 60) yield* TestClock.adjust("1 second")
  expect(most).toBe(5)
})

scenario("a start whose slot lapses during its setup is queued", function* ({ boot, reaches, release, held, app }) {
  const [building, built] = [Effect.unsafeMakeLatch(false), Effect.unsafeMakeLatch(false)]
  const slowly = Layer.effectDiscard(Effect.zipRight(building.open, built.await))
  const provide = ({ runId }) => (runId === "slow" ? slowly : Layer.empty)
  const slowApp = { ...app, agents: [{ ...app.agents[0], provide }] }
  const [one, two] = yield* Effect.forEach([1, 2], () => boot({ maxRunsPerTenant: 1 }, slowApp))
  const starting = yield* Effect.fork(one.start("slow", "hold"))
  yield* building.await
  yield* TestClock.adjust("31 seconds")
  yield* two.start("quick", "hold")
  yield* built.open
  yield* Fiber.join(starting)
  expect((yield* Harness.inspect(key("slow"))).queued).toBe(true)
  yield* release
  yield* reaches("slow", "run.completed")
  expect(held).toEqual(["quick", "slow"])
})

scenario("a queued run that cannot start makes way", function* ({ boot, reaches, release, app }) {
  const both = { ...app, providers: { ...app.providers, retired: app.providers.fake } }
  const first = yield* boot({ maxRunsPerTenant: 1, drainTimeout: 0 }, both)
  yield* first.start("busy", "hold")
  yield* first.dispatcher.start({ agent: "clerk", provider: "retired", request: requestOf("stuck", "greet") })
  yield* first.start("r1", "greet")
  yield* first.stop
  yield* release
  const second = yield* boot({ maxRunsPerTenant: 1 })
  yield* reaches("r1", "run.completed")
  expect((yield* Harness.inbox({ tenantId: "acme" })).runs).toMatchObject([
    { runId: "stuck", queued: true, stalled: expect.stringContaining("no provider named retired") }
  ])
  yield* second.migrate({ ...key("stuck"), actorId: "kim" })
  yield* reaches("stuck", "run.completed")
})

scenario("a run's span links to its request's, queued or not", function* ({ boot, reaches }) {
  const runSpans: Array<Tracer.AnySpan> = []
  const note = Effect.map(Effect.orDie(Effect.currentSpan), ({ parent }) => runSpans.push(Option.getOrThrow(parent)))
  const app = workingApp(() => Effect.zipRight(note, Effect.sleep("1 second")))
  const { start } = yield* boot({ maxRunsPerTenant: 1 }, app)
  const requests = yield* Effect.forEach(["a", "b"], (runId) =>
    Effect.withSpan(Effect.zipRight(start(runId, "go"), Effect.currentSpan), "request")
  )
  while (runSpans.length < 2) yield* TestClock.adjust("1 second")
  yield* TestClock.adjust("1 second")
  yield* reaches("b", "run.completed")
  expect(runSpans.map(({ links }) => links.map(({ span }) => span.spanId))).toEqual(
    requests.map(({ spanId }) => [spanId])
  )
})

scenario("racing retries give one successor, which waits its turn", function* ({ boot, reaches, release }) {
  const [one, two] = yield* Effect.all([boot({ maxRunsPerTenant: 1 }), boot({ maxRunsPerTenant: 1 })])
  yield* one.dispatcher.start({ agent: "clerk", request: { ...requestOf("r1", "greet"), budget: { maxSteps: 0 } } })
  yield* reaches("r1", "run.limited")
  yield* one.start("busy", "hold")
  const request = { ...key("r1"), actorId: "kim", budget: { maxSteps: 3 } }
  const [first, second] = yield* Effect.all([one.retry(request), two.retry(request)], { concurrency: 2 })
  expect(second).toEqual(first)
  expect((yield* Harness.inspect(key(first.runId))).queued).toBe(true)
  yield* release
  yield* reaches(first.runId, "run.completed")
  expect(yield* one.retry(request)).toEqual(first)
  expect((yield* Effect.flip(one.retry({ ...request, runId: "busy" })))._tag).toBe("InvalidRequest")
})

/** The first successor finds no slot, and then finds that its run has had another entry since it was copied. */
const unsettled = Effect.map(RunStore.RunStore, (store): RunStore.Service => {
  let stage = 0
  const grown = (run) => ({ ...run, row: { ...run.row, length: run.row.length + 1 } })
  return {
    ...store,
    takeSlots: (request) =>
      request.runIds[0]?.startsWith("retry-") && stage === 0 && ++stage ? Effect.succeed([]) : store.takeSlots(request),
    load: (key, from) => Effect.map(store.load(key, from), (run) => (stage === 1 && ++stage ? grown(run) : run))
  }
})

scenario(
  "a retry that has to copy its run again takes no second slot",
  function* ({ boot, reaches }) {
    const { dispatcher } = yield* boot({ maxRunsPerTenant: 2 })
    yield* dispatcher.start({ agent: "clerk", request: { ...requestOf("r1", "greet"), budget: { maxSteps: 0 } } })
    yield* reaches("r1", "run.limited")
    const { runId } = yield* dispatcher.retry({ ...key("r1"), actorId: "kim", budget: {} })
    expect([...(yield* reaches(runId, "run.completed"))].slice(0, 2)).toEqual(["run.started", "run.resumed"])
  },
  Layer.provide(Layer.effect(RunStore.RunStore, unsettled), RunStore.layerMemory)
)
