import { expect, it } from "@effect/vitest"
import { Effect, Fiber, identity, Schema, Stream, TestClock } from "effect"
import { Agent, Audit, Harness, Model, ModelError, Policy, Provider, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { approve, calling, elapsing, inMemory, key, makeDesk, paused, refund, request } from "./desk.js"

const recording = <A, I>(input: Schema.Schema<A, I>, rule?: Policy.Rule<A>) => {
  const ran: Array<A> = []
  const tool = Tool.make("pay", {
    description: "",
    input,
    effect: "write",
    run: (value) => Effect.sync(() => ran.push(value))
  })
  return { ran, agent: Agent.make("desk", { instructions: "", tools: [tool], policy: { pay: rule } }) }
}
const paying = (input: object) => Effect.provide(calling({ name: "pay", input }))

it.effect("small payments confirmed on weak terms do not get past a rule that now wants a manager", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const rule = () =>
      Policy.ask(
        desk.paid.length === 0
          ? { reason: "small", allowSelfApproval: true }
          : { reason: "adds up", roles: ["manager"] }
      )
    const first = paused(yield* Harness.run(desk.agent({ rule }), request))
    for (const { id } of first.pending) yield* approve(id, { actorId: "sam" })
    const second = paused(yield* Harness.resume(desk.agent({ rule }), first.resume))
    expect([desk.order, second.pending]).toMatchObject([["refund 1"], [{ reason: "adds up" }]])
    yield* approve(second.pendingId, { roles: ["manager"] })
    expect(yield* Harness.resume(desk.agent({ rule }), second.resume)).toMatchObject({ output: "completed,completed" })
  }).pipe(Effect.provide(calling(refund(1), refund(2))), inMemory())
)

it.effect("a rule or a consumer that changes what it is given changes nothing that runs", () =>
  Effect.gen(function* () {
    const { ran, agent } = recording(Schema.Struct({ to: Schema.Unknown }), ({ input, usage }) => {
      Object.assign(input.to as object, { iban: "rule" })
      Object.assign(usage, { steps: 0 })
      return Effect.as(Effect.sleep(1_000), Policy.allow)
    })
    const redacting = Stream.runForEach(Harness.stream(agent, request), (event) =>
      Effect.sync(() => event.kind === "tool.proposed" && Object.assign(event.data.input as object, { to: "***" }))
    )
    yield* elapsing(2_000)(redacting)
    expect(ran).toEqual([{ to: { iban: "A" } }, { to: { iban: "B" } }])
    expect((yield* Audit.record(key)).usage.steps).toBe(2)
  }).pipe(
    Effect.provide(
      calling({ name: "pay", input: { to: { iban: "A" } } }, { name: "pay", input: { to: { iban: "B" } } })
    ),
    inMemory()
  )
)

const Cents = Schema.transform(Schema.Number, Schema.Number, { decode: (dollars) => dollars * 100, encode: identity })

it.effect("a transform with no inverse is applied once, to input and to output", () =>
  Effect.gen(function* () {
    const { ran, agent } = recording(Schema.Struct({ amount: Cents }))
    const pause = paused(yield* Harness.run(agent, request))
    yield* approve(pause.pendingId)
    yield* Harness.resume(agent, pause.resume)
    expect(ran).toEqual([{ amount: 500 }])
    const typed = Agent.make("typed", { instructions: "", output: Schema.Struct({ amount: Cents }) })
    const run = Harness.run(typed, { ...request, runId: "r2" })
    expect(yield* Effect.provide(run, FakeProvider.layer([{ output: { amount: 5 } }]))).toMatchObject({
      output: { amount: 500 }
    })
  }).pipe(paying({ amount: 5 }), inMemory())
)

it.effect.each([
  ["never answers", Schema.Struct({ m: Schema.Unknown.pipe(Schema.filterEffect(() => Effect.never)) }), '{"m":1}'],
  [
    "would take __proto__ as a prototype",
    Schema.Struct({ m: Schema.Record({ key: Schema.String, value: Schema.Unknown }) }),
    '{"m":{"__proto__":{"admin":true}}}'
  ]
] as const)("where the input's Schema %s, the call fails", ([, schema, json]) =>
  Effect.gen(function* () {
    const { ran, agent } = recording(schema as Schema.Schema<unknown>, Policy.allow)
    expect([yield* elapsing(30_000)(Harness.run(agent, request)), ran]).toMatchObject([{ output: "failed" }, []])
  }).pipe(paying(JSON.parse(json)), inMemory())
)

it.effect("a cancellation during a slow rule keeps the response that was paid for", () =>
  Effect.gen(function* () {
    const run = yield* Effect.fork(Harness.run(makeDesk().agent({ rule: () => Effect.never }), request))
    yield* TestClock.adjust(1_000)
    yield* Harness.cancel(key)
    expect(yield* run).toMatchObject({ status: "cancelled", usage: { totalTokens: 15 } })
  }).pipe(Effect.provide(calling(refund(1))), inMemory())
)

it.effect("cancelling an abandoned run does not charge the time for which it lay there", () =>
  Effect.gen(function* () {
    const run = yield* Effect.fork(Harness.run(makeDesk().agent(), request))
    yield* Effect.zipRight(TestClock.adjust(1), Fiber.interrupt(run))
    yield* TestClock.adjust("1 day")
    expect(yield* Harness.cancel(key)).toMatchObject({ usage: { durationMillis: 0 } })
  }).pipe(Effect.provide(FakeProvider.layer([{ hang: true }])), inMemory())
)

it.effect("a tool that another tool calls gets a signal of its own", () =>
  Effect.gen(function* () {
    const signals: Array<AbortSignal> = []
    const options = { description: "", input: Schema.Struct({}), effect: "read" } as const
    const inner = Tool.make("inner", { ...options, run: (_, { signal }) => new Promise(() => signals.push(signal)) })
    const outer = Tool.make("pay", {
      ...options,
      run: (input, context) => Effect.as(Effect.timeoutOption(inner.run(input, context), 1_000), "gave up")
    })
    yield* elapsing(1_001)(Harness.run(Agent.make("desk", { instructions: "", tools: [outer] }), request))
    expect(signals.map(({ aborted }) => aborted)).toEqual([true])
  }).pipe(paying({}), inMemory())
)

it.effect("a tool that returns a Promise is told of its timeout through the signal", () =>
  Effect.gen(function* () {
    const signals: Array<AbortSignal> = []
    const run = (_: unknown, { signal }: { signal: AbortSignal }) => new Promise(() => signals.push(signal))
    const tool = Tool.make("pay", { description: "", input: Schema.Struct({}), effect: "read", timeout: 1_000, run })
    yield* elapsing(1_001)(Harness.run(Agent.make("desk", { instructions: "", tools: [tool] }), request))
    expect(signals.map(({ aborted }) => aborted)).toEqual([true])
  }).pipe(paying({}), inMemory())
)

it.effect("an adapter's NaN leaves the journal readable", () =>
  Effect.gen(function* () {
    const error = new ModelError({ reason: "rate_limit", message: "", retryable: false, retryAfterMillis: Number.NaN })
    const provider = Provider.layerModel(Model.fromStream(() => Stream.fail(error)))
    yield* Effect.provide(Harness.run(makeDesk().agent(), request), provider)
    expect((yield* Harness.inspect(key)).outcome).toMatchObject({ error: { reason: "rate_limit" } })
  }).pipe(inMemory())
)

it.effect("no call runs from a settled candidate that holds a refusal", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const pause = paused(yield* Harness.run(desk.agent(), request))
    const output = [
      { type: "refusal", text: "No" },
      { type: "tool-call", id: "a", ...refund(1) }
    ] as const
    yield* Harness.settle({ ...key, actorId: "host", pendingId: pause.pendingId, candidate: { output } })
    expect([yield* Harness.resume(desk.agent(), pause.resume), desk.paid]).toMatchObject([
      { error: { reason: "refusal" } },
      []
    ])
  }).pipe(Effect.provide(FakeProvider.layer([{ deferred: 1 }])), inMemory())
)
