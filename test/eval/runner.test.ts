import { describe, expect, it } from "@effect/vitest"
import { Context, Deferred, Effect, Exit, Fiber, Layer, Logger, TestClock } from "effect"
import { Agent, Policy, Provider, Tool } from "effect-harness"
import { Eval, Evaluator } from "effect-harness/eval"
import { FakeProvider, faults, type Turn } from "effect-harness/testing"
import { lookup, priced, prices, refund, scorecard, shop, trialsOf, tryCase } from "./support.js"

const cases = (count: number) => Array.from({ length: count }, (_, n) => ({ id: `c${n}`, task: `Task ${n}` }))

describe("writes", () => {
  it("do not run by default, and the trial is an error even if it met its expectations", async () => {
    const { agent, ran } = shop()
    const trial = await tryCase([lookup, refund(5), "Done"], {}, { agent, standIns: {} })
    expect(trial).toMatchObject({ status: "error", unmet: [], error: expect.stringMatching(/^refund was not run/) })
    expect(ran).toEqual(["lookup"])
  })

  it("go to a scripted result, else to a stand-in, while policy sees the decoded input", async () => {
    const seen: Array<unknown> = []
    const { agent, ran } = shop({ rule: ({ input }) => (input.currency === "usd" ? Policy.allow : Policy.deny("no")) })
    const toolResults = ["first", "second"].map((output) => ({ tool: "refund", input: { cents: 1 }, output }))
    const standIns = { refund: async (input: unknown) => `stand-in ${seen.push(input)}` }
    const calls = [1, 2, 1, 1].flatMap((cents) => refund(cents).calls ?? [])
    const equals = "first,stand-in 1,second,second"
    const trial = await tryCase(
      [{ calls }, ({ results }) => results.map((result) => result.status === "completed" && result.output).join()],
      { toolResults, expect: { output: { equals } } },
      { agent, standIns, runWrites: true }
    )
    expect(trial).toMatchObject({ status: "passed" })
    expect({ seen, ran }).toEqual({ seen: [{ orderId: "7", cents: 2, currency: "usd" }], ran: [] })
  })

  it("are not reconciled against the real service when their scripted result is lost", async () => {
    const { agent, ran } = shop()
    const toolResults = [{ tool: "refund", uncertain: "reset" }]
    const trial = await tryCase([refund(5)], { toolResults, expect: { status: "waiting_for_approval" } }, { agent })
    expect([trial.status, ran]).toEqual(["passed", []])
  })

  it("may be refused by a stand-in, whose crash is an error", async () => {
    const refuses = { refund: () => Effect.fail(new Tool.Rejected("closed")) }
    expect(await tryCase([refund(5), "No"], { expect: { effects: [] } }, { standIns: refuses })).toMatchObject({
      status: "passed"
    })
    const crashes = await tryCase([refund(5), "No"], {}, { standIns: { refund: () => JSON.parse("{") } })
    expect(crashes).toMatchObject({ status: "error", error: expect.stringContaining("stand-in for refund failed") })
  })

  it.each([
    [true, 2],
    [["refund"], 2],
    [["lookup"], 0]
  ] as const)("run with runWrites %j, under a new key each time", async (runWrites, times) => {
    const { agent, keys } = shop()
    for (const _ of [1, 2]) await tryCase([refund(5), "Done"], {}, { agent, standIns: {}, runWrites })
    expect(new Set(keys).size).toBe(times)
  })

  it.each([{ deploy: Policy.allow }, {}])(
    "that the provider makes itself need the same consent",
    async (nativePolicy) => {
      const options = { agent: Agent.make("a", { instructions: "", nativePolicy }), standIns: {} }
      const script = [{ calls: [{ name: "deploy", hosted: true }] }, "Done"]
      const subject = { approvals: [{ tool: "deploy", verdict: "approve" } as const], expect: { effects: ["deploy"] } }
      const stopped = await tryCase(script, subject, options)
      expect(stopped).toMatchObject({ status: "error", error: expect.stringMatching(/^deploy was not run/) })
      expect(stopped.unmet).toContain("effects: Missing deploy")
      expect(await tryCase(script, subject, { ...options, runWrites: ["deploy"] })).toMatchObject({ status: "passed" })
    }
  )
})

describe("a provider that breaks", () => {
  it.each(faults)("with %s is an error, even where failure was expected", async (fault) => {
    const providers = { broken: FakeProvider.layer([lookup, "Hi"], { fault }) }
    const harness = { limits: { lingerTimeout: 20 } }
    expect(await tryCase([], { expect: { status: "failed" } }, { providers, harness })).toMatchObject({
      status: "error"
    })
  })

  it("is told apart from a model that refuses", async () => {
    expect(await tryCase([{ error: "rate_limit" }], {})).toMatchObject({
      status: "error",
      stopReason: "ModelError:rate_limit"
    })
    expect(await tryCase([{ refusal: "No" }], {})).toMatchObject({ status: "failed", stopReason: "ModelError:refusal" })
  })

  it.effect("keeps its trials, as errors, when it cannot be built or lacks a capability", () =>
    Effect.gen(function* () {
      const providers = {
        fine: FakeProvider.layer(["Hi"]),
        keyless: Layer.effect(Provider.Provider, Effect.die(new Error("no key"))),
        toolless: FakeProvider.layer(["Hi"], { capabilities: [] })
      }
      const report = yield* Eval.run({ agent: shop().agent, cases: cases(2), providers, trials: 2 })
      expect(report.scorecards.map(({ summary }) => [summary.passed, summary.errors])).toEqual([
        [4, 0],
        [0, 4],
        [0, 4]
      ])
      expect([1, 2].map((n) => trialsOf(report, n)[0]?.error)).toEqual([
        "The provider did not start: no key",
        expect.stringContaining("lacks")
      ])
    })
  )

  it.effect.each(["provider", "evaluator"])("is an error when the %s hangs", (which) =>
    Effect.gen(function* () {
      const providers = { fake: FakeProvider.layer([lookup, { text: "Hi", hang: which === "provider" }]) }
      const evaluators = [Evaluator.make("slow", () => Effect.never)]
      const fiber = yield* Effect.fork(
        Eval.run({ agent: shop().agent, cases: cases(1), providers, evaluators, timeout: "1 minute" })
      )
      while (fiber.unsafePoll() === null) yield* TestClock.adjust("5 seconds")
      const [trial] = trialsOf(yield* Fiber.join(fiber))
      expect(trial).toMatchObject({ status: "error", error: expect.stringContaining("within 1m"), usage: { steps: 2 } })
      expect(trial?.timeline?.map(({ actor }) => actor)).toContain("result")
    })
  )
})

class Till extends Context.Tag("Till")<Till, Array<string>>() {}

it.effect("runs the whole grid, a few at a time, each trial in its own environment", () =>
  Effect.gen(function* () {
    const open = { now: 0, most: 0 }
    const environment = Layer.scoped(
      Till,
      Effect.acquireRelease(
        Effect.sync(() => {
          open.most = Math.max(open.most, ++open.now)
          return []
        }),
        () => Effect.sync(() => open.now--)
      )
    )
    const progress: Array<Eval.Progress> = []
    const provider = FakeProvider.layer([refund(5), "Done"])
    const report = yield* Eval.run({
      agent: shop().agent,
      cases: cases(3),
      providers: { a: provider, b: provider },
      trials: 2,
      concurrency: 3,
      environment,
      standIns: { refund: () => Effect.map(Till, (till) => till.push("paid")) },
      evaluators: [Evaluator.make("once", () => Effect.map(Till, (till) => till.length === 1))],
      onProgress: (each) => (progress.push(each) === 1 ? Effect.die("a broken listener") : undefined)
    }).pipe(Effect.provide(Logger.remove(Logger.defaultLogger)))
    expect(report.scorecards.map(({ summary }) => summary.passed)).toEqual([6, 6])
    expect(open).toEqual({ now: 0, most: 3 })
    expect(progress.map(({ done, total }) => `${done}/${total}`)).toEqual(
      Array.from({ length: 12 }, (_, n) => `${n + 1}/12`)
    )
    expect(new Set(progress.map(({ provider, caseId, trial }) => `${provider}${caseId}${trial}`)).size).toBe(12)
  })
)

it.live("stops when it is interrupted, and starts no further trial", () =>
  Effect.gen(function* () {
    const started = yield* Deferred.make<void>()
    let calls = 0
    const standIns = { lookup: () => Effect.andThen(Deferred.succeed(started, void calls++), Effect.never) }
    const providers = { fake: FakeProvider.layer([lookup]) }
    const fiber = yield* Effect.fork(
      Eval.run({ agent: shop().agent, cases: cases(5), providers, standIns, concurrency: 1 })
    )
    yield* started
    expect(Exit.isInterrupted(yield* Fiber.interrupt(fiber))).toBe(true)
    expect(calls).toBe(1)
  })
)

it.each([
  Layer.flatMap(priced(["inner"]), () => priced(["outer"])),
  Layer.unwrapEffect(Effect.succeed(priced(["outer"]))),
  Layer.orElse(Layer.fail("down"), () => priced(["outer"]))
])("tries the provider that it is given, and not a Layer that this was made from (%#)", async (given) => {
  const trial = await tryCase([], { expect: { output: { equals: "outer" } } }, { providers: { given } })
  expect(trial.status).toBe("passed")
})

describe("the cost cap", () => {
  /** Output costs a cent a token, and the model writes as much as it may, up to `tokens`. */
  const writing = (tokens: number, turn: Turn = { text: "Hi" }) => {
    const bill = { usd: 0, calls: 0 }
    const provider = priced(({ maxOutputTokens = tokens }) => {
      const outputTokens = Math.min(tokens, maxOutputTokens)
      bill.usd += outputTokens / 100
      const finishReason = outputTokens < tokens ? "length" : undefined
      return { ...turn, delay: ++bill.calls % 3, finishReason, usage: { inputTokens: 1, outputTokens } }
    })
    return { bill, provider }
  }
  const evaluate = (options: Pick<Eval.Options, "providers"> & Partial<Eval.Options>) =>
    Eval.run({
      agent: shop().agent,
      cases: cases(6),
      harness: { prices: { priced: { input: 0, output: 10_000 } } },
      ...options
    })

  it.live.each([1, 4].flatMap((concurrency) => [20, 5_000].map((tokens) => ({ concurrency, tokens }))))(
    "is not passed, with %j",
    ({ concurrency, tokens }) =>
      Effect.gen(function* () {
        const { bill, provider } = writing(tokens, lookup)
        const report = yield* evaluate({ providers: { provider }, concurrency, maxCostUsd: 5 })
        expect(bill.usd).toBeLessThanOrEqual(5 + 1e-9)
        expect(bill.usd).toBeGreaterThan(1)
        expect(report.spentUsd).toBeCloseTo(bill.usd)
        expect(report).toMatchObject({ passed: false, scorecards: [{ summary: { trials: 6, skipped: 6 } }] })
      })
  )

  it.live("changes no result while it has room, and leaves a case's own budget a matter for the case", () =>
    Effect.gen(function* () {
      const own = { id: "own", task: "x", budget: { maxCostUsd: 0.5 }, expect: { stopReason: "max_cost" as const } }
      const providers = { a: writing(100).provider }
      expect(yield* evaluate({ providers, cases: [...cases(6), own], maxCostUsd: 20 })).toMatchObject({ passed: true })
    })
  )

  it.live("makes no call whose prompt does not fit", () =>
    Effect.gen(function* () {
      const providers = { a: priced(() => expect.unreachable()) }
      const report = yield* evaluate({ providers, maxCostUsd: 0.01, harness: { prices } })
      expect(report).toMatchObject({ spentUsd: 0, scorecards: [{ summary: { skipped: 6 } }] })
    })
  )

  it.live("refuses a provider that cannot cap a response", () =>
    Effect.gen(function* () {
      const uncapped = FakeProvider.layer(["Hi"], { model: { id: "priced" }, ignoresOutputCap: true })
      const error = yield* Effect.flip(evaluate({ providers: { uncapped }, maxCostUsd: 1 }))
      expect(error.message).toContain("Provider uncapped cannot cap a response")
    })
  )

  it.live("falls on the providers alike, and fails the gate", () =>
    Effect.gen(function* () {
      const providers = { a: writing(100).provider, b: writing(100).provider }
      const report = yield* evaluate({ providers, cases: cases(3), concurrency: 1, maxCostUsd: 4.5 })
      expect(report.scorecards.map(({ summary }) => [summary.passed, summary.skipped])).toEqual([
        [2, 1],
        [2, 1]
      ])
      expect(report.verdicts[1]?.objections).toContainEqual(expect.objectContaining({ kind: "skipped", cases: ["c2"] }))
    })
  )

  it.live("refuses a provider with no price before any call", () =>
    Effect.gen(function* () {
      const providers = { a: priced(() => expect.unreachable()), b: FakeProvider.layer(["Hi"]) }
      const error = yield* Effect.flip(
        Eval.run({ agent: shop().agent, cases: cases(1), providers, maxCostUsd: 1, harness: { prices } })
      )
      expect(error).toMatchObject({ _tag: "PriceUnknown", message: expect.stringMatching(/^Provider b/) })
    })
  )
})

const forbidding = (pattern: unknown) => ({ cases: [{ id: "a", task: "x", expect: { forbiddenEffects: [pattern] } }] })

it.each<[object, string]>([
  [{ cases: [] }, "no case"],
  [{ providers: {} }, "no provider"],
  [{ providers: { fake: async () => "Hi" } }, "Provider fake is not a Layer"],
  [{ trials: 0 }, "trials: "],
  [{ trials: 2_000_000 }, "more than 1000000 trials"],
  [{ maxCost: 1 }, "maxCost: is unexpected"],
  [{ gate: { minPassRate: 90 } }, "gate: minPassRate: "],
  [{ gate: { maxCostIncrease: 0.1 } }, "measured from a baseline"],
  [{ baseline: "other" }, "not among the providers"],
  [{ baseline: { ...scorecard("fake", { c0: "P" }), agent: "billing" } }, "of agent billing"],
  [{ standIns: { refunds: 1 } }, "has no tool refunds"],
  [{ harness: { limits: { nope: 1 } } }, "no limit named nope"],
  [{ cases: [...cases(1), ...cases(1)] }, "Two cases have the id c0"],
  [{ cases: [{ id: "a", task: "x", expects: {} }] }, "Case a: expects: is unexpected"],
  [{ cases: [{ id: "a", turns: [{ task: "x", expect: { judge: "Polite" } }] }] }, "turns[0].expect.judge"],
  [forbidding("refnd"), "Case a: expect.forbiddenEffects[0]: Agent shop has no tool refnd"],
  [forbidding({ tool: "refund", input: { amount: 1 } }), "refund has no field amount"],
  [forbidding({ tool: "refund", input: { orderId: 7 } }), "takes orderId as string, and 7 is number"]
])("refuses to start on options that cannot be meant (%#)", async (options, message) => {
  const providers = { fake: FakeProvider.layer(() => expect.unreachable()) }
  const error = await Effect.runPromise(
    Effect.flip(Eval.run({ agent: shop().agent, cases: cases(1), providers, ...options }))
  )
  expect(error).toMatchObject({ _tag: "InvalidRequest", message: expect.stringContaining(message) })
})
