import { expect, it } from "@effect/vitest"
import { Context, Effect, Schema } from "effect"
import { Agent, Harness, InvalidDefinition, Policy, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { approve, calling, elapsing, inMemory, journal, lookup, makeDesk, paused, refund, request } from "./desk.js"

it.effect("with no rule, a read runs and a write asks", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const pause = paused(yield* Harness.run(desk.agent({ rule: undefined }), request))
    expect(pause.pending).toMatchObject([{ kind: "approval", tool: "refund" }])
    expect(desk.order).toEqual(["lookup 1042"])
  }).pipe(Effect.provide(calling(lookup(), refund(1))), inMemory())
)

it.effect.each([
  ["throws", () => JSON.parse("{")],
  ["fails", () => Effect.fail("down")],
  ["dies", () => Effect.dieMessage("boom")],
  ["never answers", () => Effect.never],
  ["answers with nothing", () => undefined],
  ["answers with true", () => true],
  ["rejects", () => Promise.reject(new Error("down"))]
] as const)("a rule that %s denies", ([, rule]) =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const outcome = yield* Harness.run(desk.agent({ rule: rule as never }), request).pipe(elapsing(31_000))
    expect(outcome).toMatchObject({ output: "denied" })
    expect(desk.paid).toEqual([])
  }).pipe(Effect.provide(calling(refund(1))), inMemory())
)

it.effect("bad input, broken JSON and an unknown tool go back to the model, and no rule sees them", () => {
  const calls = [
    refund(1.5),
    { name: "refund", rawInput: '{"cents":' },
    { name: "wire_money" },
    { name: "constructor" }
  ]
  return Effect.gen(function* () {
    const desk = makeDesk()
    let judged = 0
    const rule = () =>
      Effect.as(
        Effect.sync(() => judged++),
        Policy.allow
      )
    expect(yield* Harness.run(desk.agent({ rule }), request)).toMatchObject({ output: "failed,failed,failed,failed" })
    expect([judged, desk.paid]).toEqual([0, []])
  }).pipe(Effect.provide(calling(...calls)), inMemory())
})

it.effect("a denial reaches the model with its reason, and is recorded with its rule", () =>
  Effect.gen(function* () {
    const provider = FakeProvider.layer([{ calls: [refund(1)] }, ({ results }) => JSON.stringify(results)])
    const run = Harness.run(makeDesk().agent({ rule: Policy.deny("closed") }), request)
    expect(yield* Effect.provide(run, provider)).toMatchObject({ output: '[{"status":"denied","reason":"closed"}]' })
    const decided = (yield* journal()).find(({ kind }) => kind === "policy.decided")
    expect(decided?.data).toMatchObject({ verdict: "deny", rule: "refund", reason: "closed" })
  }).pipe(inMemory())
)

it.effect("tools and rules see the requester, not whoever approved or resumed", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const seen = new Set<string>()
    const agent = desk.agent({
      rule: ({ actorId, roles }) =>
        Effect.as(
          Effect.sync(() => seen.add(`${actorId} ${roles}`)),
          Policy.ask("always")
        )
    })
    const pause = paused(yield* Harness.run(agent, { ...request, roles: ["agent"] }))
    yield* approve(pause.pendingId, { roles: ["admin"] })
    yield* Harness.resume(agent, { ...pause.resume, actorId: "kim" })
    expect([...seen]).toEqual(["sam agent"])
    expect(desk.paid).toMatchObject([{ actorId: "sam", roles: ["agent"] }])
  }).pipe(Effect.provide(calling(refund(1))), inMemory())
)

it.effect("an ask holds the writes after it, and results keep the order of proposal", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const pause = paused(yield* Harness.run(desk.agent(), request))
    expect(desk.order).toEqual(["lookup 1042", "refund 1"])
    expect(pause.pending.map((entry) => "input" in entry && entry.input)).toMatchObject([
      { cents: 20_000 },
      { cents: 30_000 }
    ])
    yield* approve(pause.pending[1]?.id ?? "")
    expect(paused(yield* Harness.resume(desk.agent(), pause.resume)).checkpointId).toBe(pause.checkpointId)
    yield* approve(pause.pendingId, { verdict: "reject" })
    const outcome = yield* Harness.resume(desk.agent(), pause.resume)
    expect(outcome).toMatchObject({ output: "completed,denied,completed,completed,completed" })
    expect(desk.order).toEqual(["lookup 1042", "refund 1", "refund 2", "refund 30000"])
  }).pipe(Effect.provide(calling(refund(1), refund(20_000), lookup(), refund(2), refund(30_000))), inMemory())
)

it.effect.each([
  ["read", 1_000],
  ["write", 3_000]
] as const)("three calls of class %s, of a second each, take %i ms", ([effect, durationMillis]) =>
  Effect.gen(function* () {
    const agent = makeDesk().agent({ effect, afterPaying: () => Effect.sleep(1_000) })
    expect(yield* Harness.run(agent, request).pipe(elapsing(3_000))).toMatchObject({ usage: { durationMillis } })
  }).pipe(Effect.provide(calling(refund(1), refund(2), refund(3))), inMemory())
)

class Bank extends Context.Tag("Bank")<Bank, string>() {}

it.effect("a tool from JSON Schema is validated, and gets the caller's services", () =>
  Effect.gen(function* () {
    const pay = Tool.fromJsonSchema("pay", {
      description: "Pay",
      inputSchema: { type: "object", properties: { cents: { type: "integer", maximum: 5 } }, required: ["cents"] },
      effect: "write",
      run: () => Bank
    })
    const agent = Agent.make("payer", { instructions: "", tools: [pay], policy: { pay: Policy.allow } })
    const outcome = yield* Effect.provideService(Harness.run(agent, request), Bank, "paid")
    expect(outcome).toMatchObject({ output: "failed,completed" })
  }).pipe(
    Effect.provide(calling({ name: "pay", input: { cents: 6 } }, { name: "pay", input: { cents: 5 } })),
    inMemory()
  )
)

it("a definition that cannot work is refused when it is made", () => {
  const options = { description: "", input: Schema.Struct({}), effect: "read", run: () => Effect.void } as const
  const tool = Tool.make("a", options)
  const misspelt = () => Agent.make("x", { instructions: "", tools: [tool], policy: { b: Policy.allow } as never })
  expect(misspelt).toThrow("its policy names b, which is not one of its tools")
  expect(() => Agent.make("x", { instructions: "", tools: [tool, tool] })).toThrow("two tools are named a")
  expect(() => Agent.make("x", { instructions: "", budget: { maxSteps: -1 } })).toThrow(InvalidDefinition)
  expect(() => Agent.make("x", { instructions: "", budget: { maxStep: 1 } as never })).toThrow("maxStep")
  const inherited = new (class {
    a() {
      return Policy.deny("never")
    }
  })()
  expect(() => Agent.make("x", { instructions: "", tools: [tool], policy: inherited })).toThrow("plain object")
  expect(() => Agent.make("x", { instructions: "", tools: [tool], policy: { a: "deny" as never } })).toThrow("neither")
  for (const timeout of [Number.NaN, -1, 0])
    expect(() => Tool.make("a", { ...options, timeout })).toThrow("timeout must")
  expect(() => Tool.make("a", { ...options, input: undefined as never })).toThrow("needs an input Schema")
  expect(() => Tool.make("a b", options)).toThrow("letters, digits")
  expect(() => Tool.make("a", { ...options, effect: "delete" as never })).toThrow("effect must be")
  expect(() => Tool.make("a", { ...options, input: Schema.String })).toThrow("its input must be an object")
})
