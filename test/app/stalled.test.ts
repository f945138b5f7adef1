import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as TestClock from "effect/TestClock"
import { Agent, Audit, Harness, Policy, RunStore, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { expect } from "vitest"
import { requestOf, scenario } from "./site.js"
import { script } from "./world.js"

const key = (runId: string) => ({ tenantId: "acme", runId })
const inbox = Effect.map(Harness.inbox({ tenantId: "acme" }), ({ runs }) => runs)
const swapped = (app) => ({ ...app, providers: { fake: FakeProvider.layer(script, { provider: "vendor-b" }) } })

const pauseAndStop = Effect.fnUntraced(function* ({ boot, reaches }) {
  const { start, stop } = yield* boot()
  yield* start("r1", "pay")
  yield* reaches("r1", "run.paused")
  yield* stop
})

scenario("an approved run on a swapped provider says why it waits, until migration is on", function* (site) {
  const { boot, approve, reaches, paid, app } = site
  yield* pauseAndStop(site)
  const { stop } = yield* boot({}, swapped(app))
  yield* approve("r1")
  yield* TestClock.adjust("20 seconds")
  expect(yield* inbox).toMatchObject([{ runId: "r1", pending: [], stalled: expect.stringContaining("vendor-b") }])
  yield* stop
  yield* boot({ migrate: true }, swapped(app))
  expect([...(yield* reaches("r1", "run.completed"))].filter((kind) => kind === "run.migrated")).toHaveLength(1)
  expect([yield* inbox, paid]).toEqual([[], ["acme/r1"]])
})

scenario("a run can be moved while it still waits for its approval", function* (site) {
  const { boot, approve, reaches, app } = site
  yield* pauseAndStop(site)
  const { migrate, start } = yield* boot(
    {},
    { ...app, providers: { ...app.providers, next: swapped(app).providers.fake } }
  )
  const request = { ...key("r1"), actorId: "kim", provider: "next" }
  expect((yield* Effect.flip(migrate({ ...request, provider: "none" })))._tag).toBe("NotInApp")
  yield* Effect.all([migrate(request), migrate(request)], { concurrency: 2 })
  expect(yield* Harness.inspect(key("r1"))).toMatchObject({ provider: "vendor-b", pendingCount: 1 })
  expect((yield* Audit.record(key("r1"))).interventions).toMatchObject([{ action: "migrated", actorId: "kim" }])
  yield* approve("r1")
  yield* TestClock.adjust("1 second")
  expect([...(yield* reaches("r1", "run.completed"))].filter((kind) => kind === "run.migrated")).toHaveLength(1)
  yield* start("r2", "hold")
  expect((yield* Effect.flip(migrate({ ...request, runId: "r2" })))._tag).toBe("RunBusy")
})

scenario("a run whose agent no server has shows in the inbox", function* (site) {
  const { boot, approve, reaches, app } = site
  yield* pauseAndStop(site)
  yield* approve("r1")
  yield* boot({ sweepInterval: "1 minute" }, { ...app, agents: [Agent.make("other", { instructions: "Help." })] })
  yield* TestClock.adjust("2 minutes")
  expect(yield* inbox).toMatchObject([{ stalled: expect.stringContaining("agent clerk") }])
  yield* boot()
  yield* reaches("r1", "run.completed")
})

scenario("services that cannot be built are tried again, and shown only if that lasts", function* (site) {
  const { boot, approve, reaches, app, agent } = site
  yield* pauseAndStop(site)
  yield* approve("r1")
  let isDown = true
  const provide = () => (isDown ? Layer.fail("the directory is down") : Layer.empty)
  yield* boot({}, { ...app, agents: [{ ...agent, provide }] })
  yield* TestClock.adjust("10 seconds")
  expect(yield* inbox).toEqual([])
  yield* TestClock.adjust("25 seconds")
  expect(yield* inbox).toMatchObject([{ stalled: expect.stringContaining("the directory is down") }])
  isDown = false
  yield* TestClock.adjust("30 seconds")
  yield* reaches("r1", "run.completed")
  expect(yield* inbox).toEqual([])
})

scenario("runs that were recovered before go one at a time", function* ({ boot, reaches, release, held }) {
  for (const round of [1, 2]) {
    const { start, stop } = yield* boot({ drainTimeout: 0 })
    if (round === 1) yield* Effect.all([start("a", "hold"), start("b", "hold", "globex")])
    while (held.length < 2 * round) yield* TestClock.adjust("1 second")
    yield* stop
  }
  yield* boot()
  yield* TestClock.adjust("10 seconds")
  expect(held).toHaveLength(5)
  yield* release
  yield* reaches("a", "run.completed")
  yield* reaches("b", "run.completed", "globex")
})

const reconciling = (app, reconcile) => {
  const run = () => Effect.fail("timed out")
  const lose = Tool.make("lose", { description: "Fail", input: Schema.Struct({}), effect: "write", run, reconcile })
  return {
    ...app,
    agents: [Agent.make("clerk", { instructions: "Pay.", tools: [lose], policy: { lose: Policy.allow } })]
  }
}

scenario("a write that lands late is found, with no slot taken meanwhile", function* ({ boot, reaches, app }) {
  let answer = Effect.succeed("unknown")
  const { start } = yield* boot(
    { maxRunsPerTenant: 1 },
    reconciling(app, () => answer)
  )
  yield* start("r1", "lose")
  yield* reaches("r1", "run.paused")
  answer = Effect.as(Effect.sleep("20 seconds"), "done")
  yield* TestClock.adjust("5 seconds")
  yield* start("r2", "greet")
  expect([...(yield* reaches("r2", "run.completed"))]).not.toContain("run.resumed")
  yield* TestClock.adjust("20 seconds")
  yield* reaches("r1", "run.completed")
})

scenario("a reconcile that no server outlives is given up, and its write stays", function* ({ boot, pause, app }) {
  let asked = 0
  const fatal = reconciling(app, () => Effect.suspend(() => Effect.as(Effect.never, asked++)))
  yield* pause(requestOf("r1", "lose"))
  for (let round = 0; round < 12; round++) {
    const { stop } = yield* boot({ drainTimeout: 0, sweepInterval: "1 minute" }, fatal)
    yield* TestClock.adjust("1 second")
    yield* stop
    yield* TestClock.adjust("5 minutes")
  }
  expect(asked).toBe(10)
  expect(yield* inbox).toMatchObject([
    { stalled: expect.stringContaining("reconcile"), pending: [{ kind: "uncertain_effect" }] }
  ])
})

let loads = 0
const counting = Effect.map(RunStore.RunStore, (store) => ({
  ...store,
  load: (...query) => Effect.tap(store.load(...query), () => loads++)
}))

scenario(
  "an uncertain write that no tool can look up costs no read",
  function* ({ boot, pause }) {
    yield* pause(requestOf("r1", "lose"))
    loads = 0
    yield* boot()
    yield* TestClock.adjust("10 seconds")
    expect(loads).toBe(0)
  },
  Layer.provide(Layer.effect(RunStore.RunStore, counting), RunStore.layerMemory)
)
