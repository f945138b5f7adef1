import { Tool as AiTool, Toolkit } from "@effect/ai"
import { OpenAiTool } from "@effect/ai-openai"
import { expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Agent, Harness, Policy, Tool } from "effect-harness"
import { EffectAi } from "effect-harness/effect-ai"
import { FakeProvider, type Script } from "effect-harness/testing"
import { makeWorld, request, sam } from "../model/world.js"

const toolkit = Toolkit.make(
  AiTool.make("today", { success: Schema.Date }).annotate(AiTool.Readonly, true),
  AiTool.make("tag", { parameters: { label: Schema.String } }).annotate(AiTool.Idempotent, true),
  AiTool.make("pay", {
    description: "Pays out",
    parameters: { cents: Schema.NumberFromString },
    success: Schema.String,
    failure: Schema.Union(Schema.instanceOf(Tool.Rejected), Schema.String),
    failureMode: "return",
    dependencies: [EffectAi.ToolContext]
  })
)

const agent = Agent.make("cashier", {
  instructions: "Pay what is owed.",
  tools: EffectAi.tools(toolkit),
  policy: { pay: ({ input }) => (input.cents > 100 ? Policy.ask("large") : Policy.allow) }
})

const setUp = (script: Script) =>
  Effect.map(makeWorld(), (world) => {
    const paid: Array<[string, number]> = []
    const handlers = toolkit.toLayer({
      today: () => Effect.succeed(new Date(0)),
      tag: () => Effect.void,
      pay: ({ cents }) => {
        if (cents < 0) return Effect.fail(new Tool.Rejected("negative"))
        if (cents === 13) return Effect.fail("gateway lost")
        return Effect.map(EffectAi.ToolContext, ({ tenantId }) => `payment ${paid.push([tenantId, cents])}`)
      }
    })
    const run = Harness.run(agent, request).pipe(Effect.provide(handlers), world.on(FakeProvider.layer(script)))
    const resume = (checkpointId: string) =>
      Harness.resume(agent, { ...sam, checkpointId }).pipe(
        Effect.provide(handlers),
        world.on(FakeProvider.layer(script))
      )
    return { world, paid, run, resume }
  })

const paying = (cents: unknown): Script => [
  { calls: [{ name: "today" }, { name: "pay", input: { cents: String(cents) } }] },
  ({ results }) => JSON.stringify(results)
]

it("a tool is a write unless its annotations say otherwise", () => {
  expect(EffectAi.tools(toolkit).map(({ spec }) => spec)).toMatchObject([
    { name: "today", effect: "read", inputSchema: { type: "object" } },
    { name: "tag", effect: "idempotent" },
    { name: "pay", effect: "write", description: "Pays out", inputSchema: { required: ["cents"] } }
  ])
})

it("a provider-defined tool is refused by name", () => {
  expect(() => EffectAi.tools(Toolkit.make(OpenAiTool.WebSearch({})))).toThrow(/OpenAiWebSearch.*provider defines it/)
})

it.scoped("a handler waits for approval, and then runs once, with decoded input and the tenant", () =>
  Effect.gen(function* () {
    const { world, paid, run, resume } = yield* setUp(paying(250))
    const paused = world.paused(yield* run)
    expect(paid).toEqual([])
    yield* world.decide(paused)
    const results = [new Date(0), "payment 1"].map((output) => ({ status: "completed", output }))
    expect(yield* resume(paused.checkpointId)).toMatchObject({ output: JSON.stringify(results) })
    expect(paid).toEqual([["acme", 250]])
  })
)

it.scoped("bad input and a rejection go back to the model", () =>
  Effect.gen(function* () {
    for (const [cents, reason] of [
      ["lots", "cents"],
      [-1, "negative"]
    ]) {
      const { paid, run } = yield* setUp(paying(cents))
      expect(yield* run).toMatchObject({ output: expect.stringMatching(`"failed".*${reason}`) })
      expect(paid).toEqual([])
    }
  })
)

it.scoped("any other failure of a write leaves it uncertain, even one that the toolkit would return", () =>
  Effect.gen(function* () {
    const { run } = yield* setUp(paying(13))
    expect(yield* run).toMatchObject({ pending: [{ kind: "uncertain_effect", tool: "pay" }] })
  })
)
