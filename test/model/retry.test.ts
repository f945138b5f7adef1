import { expect, it } from "@effect/vitest"
import { Clock, Effect, Fiber, Schedule, Stream, TestClock } from "effect"
import { Model, Provider } from "effect-harness"
import { ModelError } from "effect-harness/model/adapters"
import { FakeProvider, LoopbackServer } from "effect-harness/testing"
import { formatNames, formats } from "./formats.js"
import { lookup, makeWorld, refund } from "./world.js"

const retrying = (model: Model.Model, times = 3) => Provider.layerModel(Model.retry(model, Schedule.recurs(times)))

it.scoped("each attempt is recorded and charged", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const usage = { inputTokens: 100, outputTokens: 20 }
    const failures = [new ModelError({ reason: "server", message: "Oops", retryable: true, usage })]
    const model = Model.fromStream(() => failures.pop() ?? Stream.make({ output: [], usage }))
    expect(yield* world.run(retrying(model))).toMatchObject({
      status: "succeeded",
      usage: { steps: 2, totalTokens: 240 }
    })
    expect(yield* world.kinds("model")).toEqual(["model.started", "model.failed", "model.started", "model.completed"])
  })
)

it.scoped("an error that is not retryable is not retried, and a schedule that ends gives the last error", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const final = yield* world.run(retrying(FakeProvider.model([{ error: "quota" }])))
    expect(final).toMatchObject({ error: { reason: "quota" }, usage: { steps: 1 } })
    const model = FakeProvider.model(({ attempt }) => ({ error: attempt === 0 ? "server" : "overloaded" }))
    const spent = yield* world.run(retrying(model, 2), { runId: "r2" })
    expect(spent).toMatchObject({ error: { reason: "overloaded" }, usage: { steps: 3 } })
  })
)

it.scoped("the budget stops retries without end", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const model = Model.retry(FakeProvider.model([{ error: "overloaded" }]), Schedule.forever)
    const outcome = yield* world.run(Provider.layerModel(model), { budget: { maxSteps: 4 } })
    expect(outcome).toMatchObject({ status: "limited", stopReason: "max_steps", usage: { steps: 4 } })
  })
)

it.scoped("a retry waits for the schedule or the retry-after, whichever is longer", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const waits = [500, 7_000]
    const times: Array<number> = []
    const model = Model.fromStream(() =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        const retryAfterMillis = waits[times.push(now) - 1]
        if (retryAfterMillis === undefined) return Effect.succeed("Done")
        return new ModelError({ reason: "rate_limit", message: "Slow down", retryable: true, retryAfterMillis })
      })
    )
    const running = yield* Effect.fork(world.run(Provider.layerModel(model.pipe(Model.retry(Schedule.spaced(2_000))))))
    yield* TestClock.adjust("9 seconds")
    expect(yield* Fiber.join(running)).toMatchObject({ output: "Done" })
    expect(times).toEqual([0, 2_000, 9_000])
  })
)

it.scoped("a fallback is taken only when its condition holds", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const after = (error: "auth" | "quota") =>
      FakeProvider.model([{ error }]).pipe(
        Model.fallback(FakeProvider.model(["Spare"]), { when: ({ reason }) => reason === "quota" }),
        Provider.layerModel
      )
    expect(yield* world.run(after("quota"))).toMatchObject({ output: "Spare" })
    expect(yield* world.run(after("auth"), { runId: "r2" })).toMatchObject({ error: { reason: "auth" } })
  })
)

it.effect("the manifest promises only what every model can do, and lists every model for pricing", () => {
  const first = FakeProvider.model([], { provider: "a", capabilities: ["tools", "images"], extensions: { x: 1 } })
  const second = FakeProvider.model([], {
    model: { id: "two", config: { service_tier: "flex" } },
    vendor: "groq",
    ignoresOutputCap: true,
    capabilities: ["tools"],
    extensions: { y: 2 }
  })
  return Provider.Provider.pipe(
    Effect.tap(({ manifest, models, ignoresOutputCap }) => {
      expect(manifest).toMatchObject({ provider: "a", capabilities: ["tools"], extensions: { x: 1, y: 2 } })
      expect(models).toMatchObject([{ model: "one" }, { model: "two", vendor: "groq", serviceTier: "flex" }])
      expect(ignoresOutputCap).toBe(true)
    }),
    Effect.provide(Provider.layerModel(Model.fallback(first, second), { model: { id: "one" } }))
  )
})

it.scoped("a cost cap refuses to start when a fallback names no model", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const priced = FakeProvider.model(["Done"], { model: { id: "gpt-5-mini" } })
    const provider = Provider.layerModel(Model.fallback(priced, FakeProvider.model(["Spare"])))
    const refusal = yield* Effect.flip(world.run(provider, { budget: { maxCostUsd: 1 } }))
    expect(refusal).toMatchObject({ _tag: "PriceUnknown" })
  })
)

it.scoped("a turn that a fallback paused is continued by the fallback", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const first = FakeProvider.model([{ error: "overloaded" }, "From the first"], { provider: "a" })
    const second = FakeProvider.model([{ text: "Searching", finishReason: "pause" }, "From the second"], {
      provider: "b"
    })
    expect(yield* world.run(Provider.layerModel(Model.fallback(first, second)))).toMatchObject({
      output: "From the second"
    })
  })
)

for (const [index, from] of formatNames.entries()) {
  const to = formatNames[(index + 1) % formatNames.length] ?? from
  it.scopedLive(`${from} retries, then falls back to ${to} and returns, and no tool is repeated`, () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const failing = yield* LoopbackServer.make([
        { reasoning: "Due", calls: [refund()] },
        { error: "overloaded" },
        "Done"
      ])
      const spare = yield* LoopbackServer.make(() => ({ reasoning: "Check", calls: [lookup()] }))
      const provider = Model.fromAdapter(formats[from](failing.url), { model: { id: "first" } }).pipe(
        Model.retry(Schedule.recurs(1)),
        Model.fallback(Model.fromAdapter(formats[to](spare.url), { model: { id: "second" } })),
        Provider.layerModel
      )
      const paused = yield* world.run(provider)
      yield* world.decide(paused)
      expect(yield* world.resume(provider, paused)).toMatchObject({ output: "Done", usage: { steps: 5 } })
      expect(world.ran).toEqual(["refund A1", "lookup A1"])
      expect([failing.requests.length, spare.requests.length]).toEqual([4, 1])
      const started = (yield* world.journal()).flatMap((event) => (event.kind === "model.started" ? [event.data] : []))
      expect(started.map(({ model }) => model)).toEqual(["first", "first", "first", "second", "first"])
      expect(started[3]?.origin).toBe(to)
      expect(JSON.stringify(spare.requests[0]?.body)).not.toContain("Due")
      expect(JSON.stringify(failing.requests[3]?.body)).not.toContain("Check")
    })
  )
}
