import { describe, expect, it } from "@effect/vitest"
import { toStandardJsonSchema } from "@valibot/to-json-schema"
import { type } from "arktype"
import { Effect, Layer, Schema } from "effect"
import { Agent, Harness, type Json, Policy, RunStore, Tool } from "effect-harness"
import { FakeProvider, type Script } from "effect-harness/testing"
import * as v from "valibot"
import { expectTypeOf } from "vitest"
import { z } from "zod"
import * as mini from "zod/mini"

const isEven = (cents: number) => cents % 2 === 0

const schemas = {
  zod: z.object({ cents: z.int().positive().refine(isEven, "must be even"), currency: z.string().default("usd") }),
  valibot: toStandardJsonSchema(
    v.object({
      cents: v.pipe(v.number(), v.integer(), v.minValue(1), v.check(isEven, "must be even")),
      currency: v.optional(v.string(), "usd")
    })
  ),
  arktype: type({
    cents: type("number.integer > 0").narrow((cents, context) => isEven(cents) || context.mustBe("even")),
    currency: "string = 'usd'"
  })
}

const sam = { tenantId: "acme", actorId: "sam", runId: "r1" }
const request = { ...sam, task: "Refund" }
const playing = (script: Script) =>
  Effect.provide([FakeProvider.layer(script), Layer.provide(Harness.layer, RunStore.layerMemory)])
const common = { description: "Refund", effect: "write" } as const
const context = { ...sam, roles: [], sessionId: undefined, callId: "c1", idempotencyKey: "k" }

it("each library gives its types to tools, rules and outputs", () => {
  type Refund = { cents: number; currency: string }
  const run = async () => null
  const tools = [
    Tool.make("zod", { ...common, input: schemas.zod, run }),
    Tool.make("valibot", { ...common, input: schemas.valibot, run }),
    Tool.make("arktype", { ...common, input: schemas.arktype, run })
  ] as const
  expectTypeOf<Parameters<(typeof tools)[number]["run"]>[0]>().toEqualTypeOf<Refund>()
  // @ts-expect-error The field is misspelt.
  Agent.make("a", { instructions: "", tools, policy: { valibot: ({ input }) => Policy.ask(input.curency) } })
  const agent = Agent.make("a", { instructions: "", output: schemas.arktype })
  expectTypeOf(agent).toExtend<Agent.Agent<Refund>>()
  // @ts-expect-error The output does not fit.
  Tool.make("zod", { ...common, input: schemas.zod, output: schemas.zod, run: async () => ({ cents: "1" }) })
  expect(tools.map(({ spec }) => spec.inputSchema.required)).toEqual([["cents"], ["cents"], ["cents"]])
})

it("vouches is typed by the output as the model gets it", () => {
  const input = Schema.Struct({})
  const fromRun = Tool.make("a", {
    ...common,
    input,
    run: async () => ({ iban: "DE1" }),
    vouches: ({ iban }) => [iban.trim()]
  })
  Tool.make("b", {
    ...common,
    input,
    run: (_, { actorId }) => (actorId ? Effect.succeed({ iban: "DE1" }) : Effect.succeed({ iban: 1 })),
    vouches: ({ iban }) => [expectTypeOf(iban).toEqualTypeOf<string | number>()]
  })
  Tool.make("c", {
    ...common,
    input,
    output: Schema.Struct({ due: Schema.Date, kind: Schema.Literal("bill") }),
    run: async () => ({ due: new Date(), kind: "bill" as const }),
    vouches: ({ due }) => [expectTypeOf(due).toEqualTypeOf<string>()]
  })
  expect(fromRun.vouches).toBeTypeOf("function")
})

describe.each(Object.entries(schemas))("%s", (_, schema) => {
  it.effect("refuses what a refinement refuses, and shows the approver the default that runs", () => {
    const paid: Array<unknown> = []
    const refund = Tool.make("refund", { ...common, input: schema, run: async (input) => paid.push(input) })
    const agent = Agent.make("support", { instructions: "", tools: [refund] })
    const call = (input: Json) => ({ calls: [{ name: "refund", input }] })
    return Effect.gen(function* () {
      const paused = yield* Harness.run(agent, request)
      if (paused.status !== "waiting_for_approval") return expect.fail(paused.status)
      expect(paused.pending).toMatchObject([{ input: { cents: 4, currency: "usd" } }])
      yield* Harness.decide({ ...sam, actorId: "kim", pendingId: paused.pending[0]?.id ?? "", verdict: "approve" })
      const outcome = yield* Harness.resume(agent, { ...sam, checkpointId: paused.checkpointId })
      expect(outcome).toMatchObject({ output: expect.stringMatching(/cents.*must be even/) })
      expect(paid).toEqual([{ cents: 4, currency: "usd" }])
    }).pipe(playing([call({ cents: 3 }), call({ cents: "4", currency: null }), ({ prompt }) => JSON.stringify(prompt)]))
  })

  it.effect("checks an agent's output, and asks again for one that does not fit", () =>
    Harness.run(Agent.make("support", { instructions: "", output: schema }), request).pipe(
      Effect.map((outcome) =>
        expect(outcome).toMatchObject({ output: { cents: 2, currency: "usd" }, usage: { steps: 2 } })
      ),
      playing([{ output: { cents: 1 } }, { output: { cents: 2 } }])
    )
  )

  it.effect("checks a tool's output", () =>
    Effect.gen(function* () {
      const echo = Tool.make("echo", {
        ...common,
        input: z.object({ cents: z.int() }),
        output: schema,
        run: async (all) => all
      })
      expect(yield* echo.run({ cents: 2 }, context)).toEqual({ cents: 2, currency: "usd" })
      expect(yield* Effect.flip(echo.run({ cents: 1 }, context))).toMatch(/does not fit.*must be even/)
    })
  )
})

const checked = <A>(input: z.ZodType<A>, json: Json) =>
  Tool.make("t", { ...common, input, run: async () => null }).check(json)

it.effect.each<readonly [string, z.ZodType, Json, Json]>([
  ["drops unknown keys", z.object({ a: z.string().trim() }), { a: " x ", b: 1 }, { a: "x" }],
  [
    "is never transformed twice",
    z.object({ usd: z.number().transform((usd) => usd * 100), to: z.string().default("card") }),
    { usd: 5, extra: true },
    { usd: 5, to: "card" }
  ],
  [
    "keeps what JSON would lose",
    z.object({ m: z.record(z.string(), z.int()).transform((all) => new Map(Object.entries(all))) }),
    { m: { a: 1 } },
    { m: { a: 1 } }
  ],
  ["survives a bigint", z.object({ n: z.string().transform(BigInt) }), { n: "1" }, { n: "1" }],
  ["keeps a renamed field", z.object({ a: z.int() }).transform(({ a }) => ({ b: a })), { a: 1 }, { a: 1 }],
  [
    "waits for a Promise",
    z.object({
      a: z
        .int()
        .default(1)
        .refine(async () => true)
    }),
    {},
    { a: 1 }
  ]
])("the recorded input %s", ([, schema, given, recorded]) =>
  Effect.gen(function* () {
    const { value, json } = yield* checked(schema, given)
    expect(json).toEqual(recorded)
    expect((yield* checked(schema, json)).value).toEqual(value)
  })
)

it.effect("a random default is drawn once", () =>
  Effect.gen(function* () {
    let drawn = 0
    const schema = z.object({ id: z.int().default(() => ++drawn) })
    const { value, json } = yield* checked(schema, {})
    expect((yield* checked(schema, json)).value).toEqual(value)
  })
)

it.effect("a refinement that throws refuses the input", () =>
  Effect.gen(function* () {
    const input = toStandardJsonSchema(
      v.objectAsync({
        a: v.pipeAsync(
          v.number(),
          v.checkAsync(() => Promise.reject(new Error("down")))
        )
      }) as never
    )
    expect(yield* Effect.flip(Tool.make("t", { ...common, input, run: async () => null }).check({ a: 1 }))).toBe("down")
  })
)

const down = () => Promise.reject(new Error("down"))

// The runner fails on a rejection that nothing handles, as a server's process would.
it.effect.each<readonly [string, z.ZodType, string]>([
  ["refinement rejects", z.int().refine(down), "down"],
  ["transform rejects", z.int().transform(down), "down"],
  ["refinement says no", z.int().refine(async () => false, "no such order"), "a: no such order"]
])("the input is refused, and the process lives, when zod's asynchronous %s", ([, a, fault]) =>
  Effect.map(Effect.flip(checked(z.object({ a }), { a: 1 })), (said) => expect(said).toBe(fault))
)

it.effect("a recursive schema that is no object serves as an output", () => {
  type Tree = number | Array<Tree>
  const tree: z.ZodType<Tree> = z.lazy(() => z.union([z.int(), z.array(tree)]))
  const agent = Agent.make("support", { instructions: "", output: tree })
  expect(JSON.stringify(agent.output.jsonSchema)).not.toContain('"#"')
  return Harness.run(agent, request).pipe(
    Effect.map((outcome) => expect(outcome).toMatchObject({ output: [1, [2]] })),
    playing([{ output: { value: [1, [2]] } }])
  )
})

it.each([
  [v.object({}), /toStandardJsonSchema, from @valibot\/to-json-schema/],
  [mini.object({}), /not from "zod\/mini"/],
  [{ "~effect/Schema/Schema": "" }, /Effect 4\. Give Schema\.toStandardJSONSchemaV1/],
  [z.object({ at: z.date() }), /Date/],
  [z.string(), /must be an object/],
  [{ type: "object" }, /Standard Schema/]
])("says what to do about schema %#", (input, remedy) => {
  expect(() => Tool.make("t", { ...common, input: input as never, run: async () => null })).toThrow(remedy)
})
