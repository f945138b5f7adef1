import { expect, it } from "@effect/vitest"
import { Deferred, Effect, FastCheck, Stream, TestClock } from "effect"
import { Agent, Harness, Model, Provider } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { inMemory, journal, lookup, makeDesk, request } from "./desk.js"

const prices = { ten: { input: 2, output: 10 } }
const manifest = {
  manifestVersion: 1,
  provider: "own",
  adapterVersion: "1",
  capabilities: ["usage"],
  extensions: {}
} as const
const plain = (budget = {}) => Agent.make("plain", { instructions: "Answer.", budget })
const answer = (step: number, usage: object) =>
  ({ kind: "model.completed", data: { step, output: [], finishReason: "stop", usage } }) as const

/** Makes each of these model calls in turn, and reports its usage. */
const making = (...calls: Array<[asked: object, usage: object]>) =>
  Provider.layer({
    manifest,
    models: calls.map(([asked]) => asked),
    run: (_, link) =>
      Effect.gen(function* () {
        for (const [asked, usage] of calls) {
          const permit = yield* link.requestModel(asked)
          if (permit._tag === "Proceed") yield* link.emit(answer(permit.step, usage))
        }
        return { status: "completed", output: "" }
      })
  })

const turn = FastCheck.record({
  wants: FastCheck.nat(200_000),
  /** How far the server's count of the prompt is from the estimate. */
  error: FastCheck.integer({ min: -50, max: 400 })
})

it.effect.prop(
  "a run passes its cost cap by no more than the estimate's error on one prompt",
  {
    cents: FastCheck.nat(300),
    task: FastCheck.nat(400_000),
    turns: FastCheck.array(turn, { minLength: 1, maxLength: 12 })
  },
  ({ cents, task, turns }) =>
    Effect.gen(function* () {
      let step = 0
      const model = Model.fromStream(
        ({ model }) =>
          Stream.fromEffect(
            Effect.map(Effect.orDie(journal()), (events) => {
              const { wants, error } = turns[step++ % turns.length] as (typeof turns)[0]
              const { estimate } = events.findLast((event) => event.kind === "model.started")?.data ?? {}
              const outputTokens = Math.min(wants, model?.controls?.maxOutputTokens ?? wants)
              const usage = { inputTokens: Math.max(1, (estimate?.inputTokens ?? 0) + error), outputTokens }
              return { output: [{ type: "tool-call", id: "a", ...lookup() } as const], usage }
            })
          ),
        { model: { id: "ten" } }
      )
      const agent = makeDesk().agent({ budget: { maxCostUsd: cents / 100, maxSteps: 30 } })
      const run = Harness.run(agent, { ...request, task: "x".repeat(task) })
      const { usage, status } = yield* Effect.provide(run, Provider.layerModel(model))
      const lastError = step === 0 ? 0 : Math.max(0, turns[(step - 1) % turns.length]?.error ?? 0)
      expect(status).toBe("limited")
      expect(usage.costUsd).toBeLessThanOrEqual(cents / 100 + (lastError * prices.ten.input) / 1e6 + 1e-9)
    }).pipe(inMemory({ prices })),
  { fastCheck: { seed: 13, numRuns: 100 } }
)

it.effect.each([
  ["gpt-6.1-sol", 128_000],
  ["gpt-4o-mini", 16_384],
  ["claude-haiku-4-5", 64_000],
  ["us.anthropic.claude-sonnet-4-6", 128_000],
  ["claude-opus-4-1-20250805", 32_000],
  ["homemade-7", 8_192]
] as const)("under a large budget, %s is sent its own ceiling of %i", ([id, ceiling]) =>
  Effect.gen(function* () {
    const provider = FakeProvider.layer(({ maxOutputTokens }) => `${maxOutputTokens}`, { model: { id } })
    const outcome = yield* Effect.provide(Harness.run(plain({ maxTotalTokens: 5_000_000 }), request), provider)
    expect(outcome).toMatchObject({ output: `${ceiling}` })
  }).pipe(inMemory())
)

it.effect("no call is made with less left than the smallest cap that its server takes", () =>
  Effect.gen(function* () {
    const run = Harness.run(plain({ maxOutputTokens: 15 }), request)
    const outcome = yield* Effect.provide(run, making([{ minOutputTokens: 16 }, {}]))
    expect(outcome).toMatchObject({ stopReason: "max_output_tokens", usage: { steps: 0 } })
  }).pipe(inMemory())
)

it.effect("calls in flight together do not each spend what is left", () =>
  Effect.gen(function* () {
    const asked = yield* Deferred.make<void>()
    const provider = Provider.layer({
      manifest,
      run: (_, link) => {
        const call = Effect.gen(function* () {
          const permit = yield* link.requestModel({ nested: true })
          yield* Deferred.await(asked)
          if (permit._tag !== "Proceed") return
          yield* link.emit(
            answer(permit.step, { inputTokens: 1, outputTokens: Math.min(700, permit.maxOutputTokens ?? 700) })
          )
        })
        const all = Effect.all([call, call, Deferred.succeed(asked, undefined)], { concurrency: "unbounded" })
        return Effect.as(all, { status: "completed", output: "" })
      }
    })
    const outcome = yield* Effect.provide(Harness.run(plain({ maxOutputTokens: 1_000 }), request), provider)
    expect(outcome).toMatchObject({ status: "succeeded", usage: { steps: 2, outputTokens: 1_000 } })
  }).pipe(inMemory())
)

it.effect("a provider that cannot cap a response is refused the budgets that rest on a cap", () =>
  Effect.gen(function* () {
    const run = () => Effect.succeed({ status: "completed", output: "" } as const)
    const under = (budget: object) =>
      Effect.provide(
        Effect.merge(Harness.run(plain(budget), request)),
        Provider.layer({ manifest, ignoresOutputCap: true, run })
      )
    for (const cap of ["maxOutputTokens", "maxTotalTokens", "maxCostUsd"]) {
      expect(yield* under({ [cap]: 100 })).toMatchObject({ _tag: "MissingCapabilities", missing: ["output_cap"] })
    }
    expect(yield* under({ maxInputTokens: 100 })).toMatchObject({ status: "succeeded" })
  }).pipe(inMemory())
)

const big = { inputTokens: 100_000, outputTokens: 10_000 }
const hour = { inputTokens: 100_000, outputTokens: 0, cacheWriteTokens: 100_000 }

it.effect.each([
  [{ model: "claude-sonnet-5-5" }, hour, 0.25],
  [{ model: "claude-sonnet-5-5" }, { ...hour, oneHourCacheWriteTokens: 100_000 }, 0.4],
  [{ model: "ten" }, { ...hour, oneHourCacheWriteTokens: 50_000 }, 0.3],
  [{ model: "gpt-6.1-sol" }, big, 0.3],
  [{ model: "gpt-6.1-sol" }, { ...big, serviceTier: "priority" }, 0.6],
  [{ model: "gpt-6.1-sol", serviceTier: "flex" }, big, 0.15],
  [{ model: "gpt-6.1-sol", serviceTier: "priority" }, { ...big, serviceTier: "default" }, 0.3],
  [{ model: "gpt-oss-120b", vendor: "cerebras" }, big, 0.0425],
  [{ model: "gpt-6.1-sol", vendor: "our-gateway" }, big, 0.3],
  [{ model: "deepseek-r1", vendor: "ollama" }, big, undefined],
  [{ model: "ten", vendor: "ollama" }, big, 0.3],
  [{ model: "claude-haiku-4-5" }, { ...big, hostedCalls: { web_search: 20, web_fetch: 3 } }, 0.35]
] as const)("%j with the usage %j costs %s", ([asked, usage, costUsd]) =>
  Effect.gen(function* () {
    yield* TestClock.setTime(Date.parse("2026-12-01"))
    const outcome = yield* Effect.provide(Harness.run(plain(), request), making([asked, usage]))
    expect(outcome.usage.costUsd).toEqual(costUsd && expect.closeTo(costUsd, 9))
    expect(outcome.usage.costPartial).toBeUndefined()
  }).pipe(inMemory({ prices }))
)

it.effect("a cost cap is refused with a hosted tool that has no price, until it is given one", () =>
  Effect.gen(function* () {
    const provider = making([
      { model: "ten", hostedTools: ["image_generation"] },
      { ...big, hostedCalls: { image_generation: 2 } }
    ])
    const run = Effect.provide(Harness.run(plain({ maxCostUsd: 5 }), request), provider)
    expect(yield* Effect.flip(inMemory({ prices })(run))).toMatchObject({
      _tag: "PriceUnknown",
      message: expect.stringContaining("image_generation")
    })
    const { usage } = yield* inMemory({ prices: { ten: { ...prices.ten, hostedCalls: { image_generation: 40 } } } })(
      run
    )
    expect(usage.costUsd).toBeCloseTo(0.38, 9)
  })
)

it.effect.each([
  [
    "a later call",
    [
      [{ model: "ten" }, big],
      [{ model: "homemade-7" }, big]
    ]
  ],
  [
    "an earlier call",
    [
      [{ model: "homemade-7" }, big],
      [{ model: "ten" }, big]
    ]
  ],
  ["a hosted tool", [[{ model: "ten" }, { ...big, hostedCalls: { web_search: 1 } }]]]
] as Array<[string, Array<[object, object]>]>)(
  "where %s has no price, the rest is kept as a partial cost",
  ([, calls]) =>
    Effect.gen(function* () {
      const { usage } = yield* Effect.provide(Harness.run(plain(), request), making(...calls))
      expect(usage).toMatchObject({ costUsd: expect.closeTo(0.3, 9), costPartial: true })
    }).pipe(inMemory({ prices }))
)
