import { expect, it } from "@effect/vitest"
import { Clock, Effect, Fiber, Layer, Schedule, TestClock } from "effect"
import { Model, Provider } from "effect-harness"
import { ModelError } from "effect-harness/model/adapters"
import { makeWorld } from "./world.js"

/** A model that notes when it is called, and asks for each of `waits` in turn before it answers. */
const busy = (name: string, ...waits: Array<number>) => {
  const times: Array<number> = []
  const model = Model.fromStream(() =>
    Effect.flatMap(Clock.currentTimeMillis, (now) => {
      const retryAfterMillis = waits[times.push(now) - 1]
      if (retryAfterMillis === undefined) return Effect.succeed(name)
      const said = { message: "Slow down", retryable: true, requestId: "req_1", status: 429 }
      return new ModelError({ reason: "rate_limit", retryAfterMillis, ...said })
    })
  )
  return { model, times }
}

/** Runs on one Layer. */
const sharing = (model: Model.Model) =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const provider = Layer.succeedContext(yield* Layer.build(Provider.layerModel(model)))
    let runs = 0
    const run = (fields = {}) => Effect.suspend(() => world.run(provider, { runId: `r${++runs}`, ...fields }))
    const many = (count: number) => Effect.fork(Effect.all(Array(count).fill(run()), { concurrency: "unbounded" }))
    return { run, many }
  })

it.scoped("other runs wait as long as one was told to, and then go ever faster", () =>
  Effect.gen(function* () {
    const { model, times } = busy("Done", 10_000)
    const { run, many } = yield* sharing(model)
    yield* run()
    const others = yield* many(16)
    yield* TestClock.adjust("12 seconds")
    expect(yield* Fiber.join(others)).toMatchObject(Array(16).fill({ output: "Done", usage: { steps: 1 } }))
    expect([1, 2, 4, 8, 16].map((nth) => times[nth])).toEqual([10_000, 10_500, 11_000, 11_500, 12_000])
    expect(new Set(times).size).toBe(17)

    yield* TestClock.adjust("1 second")
    yield* Fiber.join(yield* many(40))
    expect(times.slice(17)).toEqual(Array(40).fill(13_000))
  })
)

it.scoped("when the first to go is refused again, the rest stay back", () =>
  Effect.gen(function* () {
    const { model, times } = busy("Done", 4_000, 20_000)
    const { many } = yield* sharing(Model.retry(model, Schedule.recurs(2)))
    yield* many(1)
    yield* TestClock.adjust("1 second")
    const all = yield* many(8)
    yield* TestClock.adjust("30 seconds")
    expect(yield* Fiber.join(all)).toMatchObject(Array(8).fill({ output: "Done" }))
    expect(times.filter((time) => time > 0 && time < 24_000)).toEqual([4_000])
  })
)

it.scoped("a wait ends with the run's own deadline, and holds no other Layer", () =>
  Effect.gen(function* () {
    const { model, times } = busy("Done", 30_000)
    const { run } = yield* sharing(model)
    yield* run()
    const hurried = yield* Effect.fork(run({ budget: { maxDuration: 5_000 } }))
    expect(yield* (yield* sharing(model)).run()).toMatchObject({ output: "Done" })
    yield* TestClock.adjust("5 seconds")
    expect(yield* Fiber.join(hurried)).toMatchObject({ stopReason: "max_duration", usage: { steps: 0 } })
    expect(times).toEqual([0, 0])
  })
)

it.scoped("a long wait fails other runs unsent, unless their schedule sits it out, and lasts ten minutes at most", () =>
  Effect.gen(function* () {
    const { model, times } = busy("Done", 86_400_000)
    const { run } = yield* sharing(Model.retry(model, Model.backoff))
    yield* run()
    const { error } = yield* run()
    expect(error).toMatchObject({ reason: "rate_limit", retryable: true, retryAfterMillis: 600_000 })
    expect(error.requestId).toBeUndefined()
    yield* TestClock.adjust("10 minutes")
    expect(yield* run()).toMatchObject({ output: "Done" })
    expect(times).toEqual([0, 600_000])

    const slow = busy("Done", 120_000)
    const patient = yield* sharing(Model.retry(slow.model, Schedule.forever))
    const first = yield* patient.many(1)
    yield* TestClock.adjust("1 second")
    const second = yield* patient.many(1)
    yield* TestClock.adjust("2 minutes")
    expect(yield* Fiber.joinAll([first, second]).pipe(Effect.as(slow.times))).toEqual([600_000, 720_000, 720_500])
  })
)

it.scoped("a fallback answers at once while the first model waits, and the first is used again afterwards", () =>
  Effect.gen(function* () {
    const first = busy("First", 10_000)
    const { run, many } = yield* sharing(
      first.model.pipe(Model.retry(Model.backoff), Model.fallback(busy("Spare").model))
    )
    const told = yield* many(1)
    yield* TestClock.adjust("1 second")
    expect(yield* run()).toMatchObject({ output: "Spare", usage: { steps: 1 } })
    yield* TestClock.adjust("10 seconds")
    expect(yield* Fiber.join(told)).toMatchObject([{ output: "First" }])
    expect(yield* run()).toMatchObject({ output: "First" })
    expect(first.times).toEqual([0, 10_000, 11_000])
  })
)

it.scoped.each([
  ["the first, when it is free sooner", 5_000, [9_000], true, "First"],
  ["the fallback, when it is free sooner", 9_000, [5_000], true, "Spare"],
  ["the first, when the fallback is not for this error", 5_000, [], false, "First"]
] as const)("a run waits for %s", ([, firstWait, spareWaits, applies, output]) =>
  Effect.gen(function* () {
    const spare = busy("Spare", ...spareWaits).model
    const { run, many } = yield* sharing(Model.fallback(busy("First", firstWait).model, spare, { when: () => applies }))
    yield* run()
    const next = yield* many(1)
    yield* TestClock.adjust("5 seconds")
    expect(yield* Fiber.join(next)).toMatchObject([{ output }])
  })
)
