import { expect, it } from "@effect/vitest"
import { Effect, FastCheck, Layer, Schema } from "effect"
import { Agent, Policy, Tool } from "effect-harness"
import { Simulation } from "effect-harness/testing"
import { Bank, isSafe, refunder } from "./bank.js"

const agentOf = (tool: Tool.Tool) => Agent.make("agent", { instructions: "", tools: [tool] })

const withSchema = <A, I>(input: Schema.Schema<A, I>) =>
  Tool.make("act", { description: "Act", input, effect: "write", run: async () => "ok" })

const withJsonSchema = (properties: object, rest: object = {}) =>
  Tool.fromJsonSchema("act", {
    description: "Act",
    inputSchema: { type: "object", properties, required: Object.keys(properties), ...rest },
    effect: "write",
    run: async () => "ok"
  })

const inputsOf = (plans: FastCheck.Arbitrary<Simulation.Plan>) =>
  FastCheck.sample(plans, { seed: 1, numRuns: 40 }).flatMap(({ script }) =>
    script.flatMap((turn) => (typeof turn === "string" ? [] : (turn.calls ?? []).map(({ input = null }) => input)))
  )

const tree = {
  type: "object",
  properties: { kids: { type: "array", items: { $ref: "#/$defs/tree" } } },
  required: ["kids"]
}

it.effect.each<[string, Tool.Tool]>([
  ["transforms", withSchema(Schema.Struct({ at: Schema.Date, id: Schema.UUID, big: Schema.BigInt, n: Schema.Number }))],
  [
    "a filter that only its examples pass",
    withSchema(
      Schema.Struct({
        id: Schema.String.pipe(Schema.filter((id) => id === "ord_1042", { jsonSchema: { examples: ["ord_1042"] } }))
      })
    )
  ],
  [
    "bounds",
    withJsonSchema({
      n: { type: "integer", minimum: 7, maximum: 90, multipleOf: 5 },
      x: { type: "number", exclusiveMinimum: 0 }
    })
  ],
  [
    "patterns and formats",
    withJsonSchema({ iban: { type: "string", pattern: "^DE\\d{20}$" }, to: { type: "string", format: "email" } })
  ],
  [
    "unions",
    withJsonSchema({
      one: { anyOf: [{ enum: ["x", "y"] }, { type: "null" }] },
      list: { type: "array", items: { type: "boolean" }, minItems: 2 }
    })
  ],
  ["recursion", withJsonSchema({ root: { $ref: "#/$defs/tree" } }, { $defs: { tree } })]
])("most inputs fit a schema with %s", ([, tool]) =>
  Effect.gen(function* () {
    const inputs = inputsOf(Simulation.arbitrary(agentOf(tool)))
    const fitting = yield* Effect.filter(inputs, (input) => Effect.isSuccess(tool.check(input)))
    expect(fitting.length).toBeGreaterThan(0.8 * inputs.length)
  })
)

it("plans are plain JSON, within their bounds", () => {
  for (const plan of FastCheck.sample(Simulation.arbitrary(refunder(), { crashes: 1, calls: 2 }), { seed: 1 })) {
    expect(JSON.parse(JSON.stringify(plan))).toEqual(plan)
    expect(plan.faults?.length).toBeLessThanOrEqual(1)
    expect(plan.script.length).toBeLessThanOrEqual(2)
  }
})

it.effect("given inputs are kept to, as the model pushes amounts and as a failure shrinks", () =>
  Effect.gen(function* () {
    const refund = FastCheck.record({
      orderId: FastCheck.constantFrom("1041", "1042"),
      cents: FastCheck.integer({ min: 500, max: 900_000 })
    })
    const seen: Array<{ orderId: string; cents: number }> = []
    const property = (run: Simulation.Run) =>
      Effect.zipRight(
        Effect.map(Bank, (paid) => seen.push(...paid)),
        isSafe(12_345)(run)
      )
    const agent = refunder({ asks: (sum) => sum > 12_346 })
    const failure = yield* Effect.flip(
      Simulation.check(agent, { inputs: { refund }, property, provide: Bank.Test, seed: 1 })
    )
    expect(failure.message).toMatch(/over the limit.*"script".*"cents":12346\}.*"answers"/s)
    expect(seen.filter(({ orderId, cents }) => !/^104[12]$/.test(orderId) || cents < 500 || cents > 900_000)).toEqual(
      []
    )
  })
)

it.live("a JSON Schema tool with Promises is searched too", () =>
  Effect.gen(function* () {
    const tool = withJsonSchema({
      lines: { type: "array", minItems: 1, maxItems: 1, items: { type: "number", minimum: 0 } }
    })
    const amountOf = (input: unknown) => (input as { lines: [number] }).lines[0]
    const agent = Agent.make("agent", {
      instructions: "",
      tools: [tool],
      policy: { act: async ({ input }) => (amountOf(input) >= 10_001 ? Policy.deny("large") : Policy.allow) }
    })
    const property = async ({ record }: Simulation.Run) =>
      record.calls.every(({ input, attempts }) => attempts.length === 0 || amountOf(input) <= 10_000)
    const failure = yield* Effect.flip(Simulation.check(agent, { property, seed: 1 }))
    expect(failure.message).toContain('"input":{"lines":[10000.99]}')
  })
)

it("under any test framework, a counterexample prints with its timeline", async () => {
  const agent = refunder({ effect: "idempotent" })
  const property = FastCheck.asyncProperty(FastCheck.record({ plan: Simulation.arbitrary(agent) }), ({ plan }) =>
    Effect.runPromise(Effect.provide(Effect.flatMap(Simulation.run(agent, plan), isSafe()), Bank.Test))
  )
  await expect(FastCheck.assert(property, { seed: 1 })).rejects.toThrow(/Counterexample.*"crash":.*CRASH.*runs again/s)
})

it.effect("a Layer that fails is no counterexample", () =>
  Effect.gen(function* () {
    const provide = Layer.effect(Bank, Effect.fail("no bank"))
    expect(yield* Effect.flip(Simulation.check(refunder(), { provide }))).toBe("no bank")
  })
)

it("what would make a test pass for no reason is refused", async () => {
  const impossible = withSchema(Schema.Struct({ id: Schema.String.pipe(Schema.filter((id) => id === "ord_1042")) }))
  expect(() => Simulation.arbitrary(agentOf(impossible))).toThrow("no input was found that act takes")
  const inputs = { act: FastCheck.constant({ id: "ord_1042" }) }
  expect(inputsOf(Simulation.arbitrary(agentOf(impossible), { inputs }))[0]).toEqual({ id: "ord_1042" })
  expect(() => Simulation.arbitrary(refunder(), { inputs })).toThrow("inputs names act")
  const misspelt = Simulation.check(refunder(), { provide: Bank.Test, proprety: isSafe() } as never)
  await expect(Effect.runPromise(misspelt as Effect.Effect<unknown>)).rejects.toThrow("there is no option proprety")
  const unlisted = Simulation.check(refunder(), { provide: Bank.Test, redact: String as never })
  await expect(Effect.runPromise(unlisted)).rejects.toThrow("redact must be a list")
})
