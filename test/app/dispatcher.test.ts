import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as TestClock from "effect/TestClock"
import { Dispatcher, RunStore, StoreError } from "effect-harness"
import { expect } from "vitest"
import { requestOf, scenario } from "./site.js"

scenario("takes up a decision that was made in another process", function* ({ boot, approve, reaches, paid }) {
  yield* (yield* boot()).start("r1", "pay")
  yield* reaches("r1", "run.paused")
  yield* approve("r1")
  yield* TestClock.adjust("1 second")
  yield* reaches("r1", "run.completed")
  expect(paid).toEqual(["acme/r1"])
})

scenario("closes an approval that has expired", function* ({ boot, reaches, paid }) {
  yield* (yield* boot({ sweepInterval: "1 minute" })).start("r1", "paySoon")
  yield* reaches("r1", "run.paused")
  yield* TestClock.adjust("61 minutes")
  expect([...(yield* reaches("r1", "run.completed"))]).toContain("approval.voided")
  expect(paid).toEqual([])
})

scenario("pays once when three dispatchers are woken together", function* ({ boot, pause, approve, reaches, paid }) {
  const dispatchers = yield* Effect.all([boot(), boot(), boot()])
  yield* pause(requestOf("r1", "pay"))
  yield* approve("r1")
  yield* Effect.forEach(dispatchers, ({ wake }) => wake({ tenantId: "acme", runId: "r1" }))
  yield* reaches("r1", "run.completed")
  expect(paid).toEqual(["acme/r1"])
})

scenario("leaves a run to its live owner", function* ({ boot, reaches, release, held }) {
  const [owner, other] = yield* Effect.all([boot(), boot()])
  yield* owner.start("r1", "hold")
  yield* other.wake({ tenantId: "acme", runId: "r1" })
  yield* TestClock.adjust("90 seconds")
  yield* release
  expect([...(yield* reaches("r1", "run.completed"))]).not.toContain("run.recovered")
  expect(held).toEqual(["r1"])
})

scenario("queues a decided run while its tenant is full", function* ({ boot, pause, approve, reaches, release, paid }) {
  const { start, wake } = yield* boot({ maxRunsPerTenant: 1 })
  yield* start("busy", "hold")
  for (const tenantId of ["acme", "globex"]) {
    yield* pause(requestOf("r1", "pay", tenantId))
    yield* approve("r1", tenantId)
    yield* wake({ tenantId, runId: "r1" })
  }
  yield* reaches("r1", "run.completed", "globex")
  expect(paid).toEqual(["globex/r1"])
  yield* release
  yield* reaches("r1", "run.completed")
})

const stuck = (runId) => ({ ...requestOf(runId, "pay"), metadata: { "app.provider": "retired" } })

scenario("tries a run that cannot be taken up ever more rarely", function* ({ boot, pause, approve, logged, paid }) {
  yield* pause(stuck("r1"))
  yield* approve("r1")
  yield* boot()
  yield* TestClock.adjust("200 seconds")
  // At 0, 2, 6, 14, 30, 62 and 126 seconds.
  expect(logged).toHaveLength(7)
  expect(logged[0]).toMatch(/no provider named retired.*runId=r1/)
  expect(paid).toEqual([])
})

scenario("reaches a run behind more stuck ones than a page holds", function* ({ boot, pause, approve, reaches }) {
  yield* pause(requestOf("r1", "pay"))
  yield* approve("r1")
  const store = yield* RunStore.RunStore
  const { row, entries } = yield* store.load({ tenantId: "acme", runId: "r1" })
  // Under another id the journal does not verify, so each copy stays due. They all come before r1.
  for (let index = 0; index < 520; index++) {
    yield* store.append({ row: { ...row, runId: `copy-${index}` }, expected: 0, entries })
  }
  yield* boot()
  yield* reaches("r1", "run.completed")
})

const failingOnce = Effect.map(RunStore.RunStore, (store) => {
  let asked = 0
  const down = new StoreError({ operation: "due", message: "no connection" })
  return { ...store, due: (query) => (asked++ === 0 ? down : store.due(query)) }
})

scenario(
  "goes on sweeping after the store has failed",
  function* ({ boot, pause, approve, reaches, logged }) {
    yield* pause(requestOf("r1", "pay"))
    yield* approve("r1")
    yield* boot()
    yield* TestClock.adjust("1 second")
    yield* reaches("r1", "run.completed")
    expect(logged.join()).toContain("no connection")
  },
  Layer.provide(Layer.effect(RunStore.RunStore, failingOnce), RunStore.layerMemory)
)

scenario("lets runs finish on shutdown, and starts no more", function* ({ boot, reaches, release }) {
  const { start, stop } = yield* boot()
  yield* start("r1", "hold")
  const stopping = yield* Effect.fork(stop)
  yield* TestClock.adjust("5 seconds")
  expect((yield* Effect.flip(start("r2", "greet")))._tag).toBe("DispatcherUnavailable")
  yield* release
  yield* Fiber.join(stopping)
  expect([...(yield* reaches("r1", "run.completed"))]).not.toContain("run.recovered")
})

scenario("hands a run that outlasts the drain to the next server at once", function* ({ boot, reaches, release }) {
  const { start, stop } = yield* boot({ drainTimeout: "2 seconds" })
  yield* start("r1", "hold")
  const stopping = yield* Effect.fork(stop)
  yield* TestClock.adjust("2 seconds")
  yield* Fiber.join(stopping)
  yield* release
  yield* boot()
  expect([...(yield* reaches("r1", "run.completed"))]).toContain("run.recovered")
})

it("refuses a limit that would let nothing run", () => {
  expect(() => Dispatcher.layer({ maxRunsPerTenant: 0 })).toThrow("maxRunsPerTenant")
  expect(() => Dispatcher.layer({ sweepInterval: 0 })).toThrow("sweepInterval")
})
