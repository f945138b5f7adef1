import { expect, it } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { Harness } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { approve, elapsing, inMemory, lookup, makeDesk, paused, refund, request, withStatus } from "./desk.js"

const priced = { model: { id: "ten" } }
const prices = { ten: { input: 10, output: 10, cachedInput: 1 } }
const usage = { inputTokens: 100, outputTokens: 50 }
const endless = FakeProvider.layer(() => ({ calls: [lookup()], usage, delay: 1_000 }), priced)

it.effect.each([
  [{ maxSteps: 3 }, "max_steps", 3],
  [{ maxToolCalls: 2 }, "max_tool_calls", 3],
  [{ maxInputTokens: 400 }, "max_input_tokens", 3],
  [{ maxInputTokens: 100 }, "max_input_tokens", 0],
  [{ maxOutputTokens: 150 }, "max_output_tokens", 3],
  [{ maxTotalTokens: 600 }, "max_total_tokens", 3],
  [{ maxCostUsd: 0.006 }, "max_cost", 3],
  [{ maxDuration: "2500 millis" }, "max_duration", 3],
  [{ maxSteps: 0 }, "max_steps", 0],
  [{ maxCostUsd: 0 }, "max_cost", 0],
  [{}, "max_steps", 5]
] as const)("the budget %j stops the run with %s after %i steps", ([budget, stopReason, steps]) =>
  Effect.gen(function* () {
    const outcome = yield* Harness.run(makeDesk().agent({ budget }), request).pipe(elapsing(10_000))
    expect(outcome).toMatchObject({ status: "limited", stopReason, usage: { steps } })
    expect(outcome.evidence.at(-1)?.kind).toBe("run.limited")
  }).pipe(Effect.provide(endless), inMemory({ prices, limits: { defaultMaxSteps: 5 } }))
)

it.effect.each([
  [2, 2],
  [9, 4]
])("a request for %i steps, under an agent with 4, gets %i", ([maxSteps, steps]) =>
  Effect.gen(function* () {
    const run = Harness.run(makeDesk().agent({ budget: { maxSteps: 4 } }), { ...request, budget: { maxSteps } })
    expect((yield* elapsing(10_000)(run)).usage.steps).toBe(steps)
  }).pipe(Effect.provide(endless), inMemory({ prices }))
)

it.effect("the recorded budget spans a resume, and the wait is not charged as time", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const budget = { maxSteps: 3, maxDuration: "1 minute" } as const
    const pause = paused(yield* elapsing(1_000)(Harness.run(desk.agent({ budget }), request)))
    yield* TestClock.adjust("3 days")
    yield* approve(pause.pendingId)
    const outcome = yield* elapsing(10_000)(Harness.resume(desk.agent({ budget: { maxSteps: 99 } }), pause.resume))
    expect(outcome).toMatchObject({
      stopReason: "max_steps",
      usage: { steps: 3, totalTokens: 45, durationMillis: 3_000 }
    })
  }).pipe(
    Effect.provide(FakeProvider.layer(({ turn }) => ({ calls: [turn ? lookup() : refund(25_000)], delay: 1_000 }))),
    inMemory()
  )
)

it.effect.each([
  [{ maxOutputTokens: 120 }, undefined, [120, 70, 20]],
  [{ maxOutputTokens: 120 }, 100, [100, 70, 20]],
  [{ maxCostUsd: 0.004001 }, undefined, [273, 94]],
  [{ maxTotalTokens: 10_000_000, maxSteps: 1 }, undefined, [8_192]],
  [{ maxTotalTokens: 10_000_000, maxSteps: 1 }, 8_000, [8_000]]
] as const)("under %j, with the model's own cap %s, the caps sent are %j", ([budget, maxOutputTokens, expected]) =>
  Effect.gen(function* () {
    const caps: Array<number | undefined> = []
    const script = (question: { maxOutputTokens?: number | undefined }) => {
      caps.push(question.maxOutputTokens)
      return { calls: [lookup()], usage }
    }
    const provider = FakeProvider.layer(script, { model: { id: "ten", controls: { maxOutputTokens } } })
    yield* Effect.provide(Harness.run(makeDesk().agent({ budget }), request), provider)
    expect(caps).toEqual(expected)
  }).pipe(inMemory({ prices }))
)

it.effect("a response that our own cap cut off is a limit, and its call does not run", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const provider = FakeProvider.layer([{ calls: [refund(1)], finishReason: "length" }])
    const outcome = yield* Effect.provide(
      Harness.run(desk.agent({ budget: { maxOutputTokens: 5 } }), request),
      provider
    )
    expect([withStatus("limited", outcome).stopReason, desk.paid]).toEqual(["max_output_tokens", []])
  }).pipe(inMemory())
)

it.effect("a cost cap with no known price refuses to start", () =>
  Effect.gen(function* () {
    const run = Harness.run(makeDesk().agent({ budget: { maxCostUsd: 1 } }), request)
    const error = yield* Effect.flip(Effect.provide(run, FakeProvider.layer([], { model: { id: "homemade-7" } })))
    expect(error).toMatchObject({ _tag: "PriceUnknown", message: expect.stringContaining("homemade-7") })
    expect((yield* Harness.list({ tenantId: "acme" })).runs).toEqual([])
  }).pipe(inMemory())
)

it.effect("a repeated request gets its outcome, even from a provider that could not have run it", () =>
  Effect.gen(function* () {
    const run = Harness.run(makeDesk().agent({ budget: { maxCostUsd: 1 } }), request)
    const first = yield* Effect.provide(run, FakeProvider.layer([{ text: "Hi" }], { model: { id: "gpt-4o-mini" } }))
    const again = yield* Effect.provide(run, FakeProvider.layer([], { model: { id: "homemade-7" } }))
    expect(first.status).toBe("succeeded")
    expect(again).toEqual(first)
  }).pipe(inMemory())
)

it.effect.each([
  ["ten", (600 * 10 + 400 * 1 + 100 * 10) / 1e6],
  ["gpt-4o-mini", (600 * 0.15 + 400 * 0.075 + 100 * 0.6) / 1e6]
] as const)("%s is priced, with cache reads at their own rate", ([id, costUsd]) =>
  Effect.gen(function* () {
    const turn = { text: "Hi", usage: { inputTokens: 1_000, cachedInputTokens: 400, outputTokens: 100 } }
    const outcome = yield* Effect.provide(
      Harness.run(makeDesk().agent(), request),
      FakeProvider.layer([turn], { model: { id } })
    )
    expect(outcome.usage.costUsd).toBeCloseTo(costUsd, 12)
  }).pipe(inMemory({ prices }))
)

it.effect("usage that a server omits is estimated, and still trips the budget", () =>
  Effect.gen(function* () {
    const provider = FakeProvider.layer(() => ({ calls: [lookup()], usage: null }))
    const outcome = yield* Effect.provide(
      Harness.run(makeDesk().agent({ budget: { maxTotalTokens: 1_000 } }), request),
      provider
    )
    expect(outcome).toMatchObject({ stopReason: "max_total_tokens", usage: { estimated: true } })
  }).pipe(inMemory())
)

it.effect("a batch runs the calls that fit the budget, and no more", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const provider = FakeProvider.layer([{ calls: [lookup("a"), lookup("b"), lookup("c"), refund(1)] }])
    const outcome = yield* Effect.provide(Harness.run(desk.agent({ budget: { maxToolCalls: 2 } }), request), provider)
    expect([withStatus("limited", outcome).stopReason, desk.order]).toEqual([
      "max_tool_calls",
      ["lookup a", "lookup b"]
    ])
  }).pipe(inMemory())
)
