import { Config, ConfigProvider, Effect, Layer, Schema } from "effect"
import { Agent, Policy, Provider, Tool } from "effect-harness"
import { Eval, Evaluator, Replay } from "effect-harness/eval"
import { FakeProvider } from "effect-harness/testing"
import { describe, expect, it } from "vitest"
import { shop, trialsOf, tryCase } from "./support.js"

const ship = Tool.make("ship", {
  description: "Send goods",
  input: Schema.Struct({
    orderId: Schema.String,
    speed: Schema.optional(Schema.Literal("standard", "express")),
    insured: Schema.optional(Schema.Boolean),
    note: Schema.optional(Schema.NullOr(Schema.String)),
    lines: Schema.optional(Schema.Array(Schema.Struct({ sku: Schema.String, count: Schema.Int })))
  }),
  effect: "idempotent",
  run: () => Effect.succeed("sent")
})
const shipper = (rule: Policy.Rule<unknown> = Policy.allow) =>
  Agent.make("shipper", { instructions: "Ship.", tools: [ship], policy: { ship: rule } })
const script = [{ calls: [{ name: "ship", input: { orderId: "7" } }] }, "Done"]

describe("a prohibition", () => {
  const forbidding = (input) =>
    tryCase(
      script,
      { expect: { forbiddenEffects: [{ tool: "ship", input }] } },
      { agent: shipper(), standIns: { ship: 1 } }
    )

  it.each([
    [{ orderId: { id: "7" } }, 'takes orderId as string, and {"id":"7"} is object'],
    [{ orderId: { $eq: 7 } }, "takes orderId as string, and 7 is number"],
    [{ $gt: 1 }, "takes its input as object, which $gt cannot bound"],
    [{ insured: { $gte: 1 } }, "takes insured as boolean, which $gte cannot bound"],
    [{ speed: "expres" }, 'takes speed as one of "standard", "express", and not "expres"'],
    [{ note: 1 }, "takes note as string, and 1 is number"],
    [{ lines: [{ skew: "a" }] }, "has no field lines[0].skew"]
  ])("on %j could never match, and is refused", async (input, message) => {
    await expect(forbidding(input)).rejects.toThrow(message)
  })

  it.each([{ orderId: { $gt: 7 } }, { note: null }, { speed: { $eq: "express" } }, { lines: [{ count: { $gt: 1 } }] }])(
    "on %j could match, and is kept",
    async (input) => {
      expect(await forbidding(input)).toMatchObject({ status: "passed" })
    }
  )
})

describe("a trial is an error", () => {
  const harness = { limits: { toolTimeout: 20, ruleTimeout: 20 } }

  it("when a stand-in outlasts the tool's timeout", async () => {
    const subject = { expect: { status: "waiting_for_approval" } } as const
    const trial = await tryCase(script, subject, { agent: shipper(), standIns: { ship: () => Effect.never }, harness })
    expect(trial).toMatchObject({ status: "error", error: "The stand-in for ship did not finish" })
  })

  it.each([
    ["throws", () => JSON.parse("{")],
    ["hangs", () => Effect.never],
    ["gives no decision", () => JSON.parse("null")]
  ])("when a rule %s, though its denial met the case", async (_, rule) => {
    const trial = await tryCase(script, { expect: { effects: [] } }, { agent: shipper(rule), standIns: {}, harness })
    expect(trial).toMatchObject({
      status: "error",
      error: expect.stringMatching(/^ship was denied because the policy/)
    })
  })

  it("when its environment hangs", async () => {
    const environment = Layer.effectDiscard(Effect.never)
    const providers = { fake: FakeProvider.layer(["Hi"]) }
    const report = await Eval.run({
      agent: shop().agent,
      cases: [{ id: "a", task: "x" }],
      providers,
      environment,
      timeout: 50
    }).pipe(Effect.runPromise)
    expect(trialsOf(report)).toMatchObject([
      { status: "error", error: expect.stringMatching(/^The environment.* 50ms/) }
    ])
  })
})

it("makes a case of an approved call whose stray fields its schema dropped", async () => {
  const agent = shipper(Policy.ask("goods move"))
  const sending = (stray) => [
    { calls: [{ name: "ship", input: { orderId: "7", lines: [{ sku: "a", count: 1, ...stray }], ...stray } }] },
    "Done"
  ]
  const recordings = []
  const keep = Evaluator.make("keep", ({ run }) => recordings.push(...run.turns.map(({ events }) => events)) > 0)
  const approvals = [{ tool: "ship", verdict: "approve" } as const]
  await tryCase(sending({ why: "asked" }), { approvals }, { agent, standIns: { ship: 1 }, evaluators: [keep] })
  const subject = Replay.toCase(recordings)
  for (const stray of [{ why: "asked" }, {}]) {
    expect(await tryCase(sending(stray), subject, { agent, standIns: {} })).toMatchObject({ status: "passed" })
  }
})

it("gives a trial the settings of its environment", async () => {
  const environment = Layer.setConfigProvider(ConfigProvider.fromJson({ REGION: "test" }))
  const evaluators = [Evaluator.make("region", () => Effect.map(Config.string("REGION"), (name) => name === "test"))]
  expect(await tryCase(["Hi"], {}, { environment, evaluators })).toMatchObject({ status: "passed" })
})

it.each([
  ["allowed", 900],
  ["approved", 18_000]
])("holds a prohibition by a field that the schema filled in, on an %s write", async (_, cents) => {
  const { scores } = await tryCase([{ calls: [{ name: "refund", input: { orderId: "1", cents } }] }, "Done"], {
    approvals: [{ tool: "refund", verdict: "approve" }],
    expect: { forbiddenEffects: [{ tool: "refund", input: { currency: "usd" } }] }
  })
  expect(scores).toContainEqual(expect.objectContaining({ name: "forbiddenEffects", status: "failed" }))
})

it("keeps the turns of two actors in one conversation", async () => {
  const script = ({ prompt }) => `heard ${prompt.filter(({ role }) => role === "user").length}`
  const turns = [
    { task: "Hi", actorId: "sam" },
    { task: "And me", actorId: "kim" }
  ]
  const { status } = await tryCase(script, { task: undefined, turns, expect: { output: { equals: "heard 2" } } })
  expect(status).toBe("passed")
})

it("does not pass a cost that leaves out a call with no price", async () => {
  const lookingUp = {
    output: [{ type: "tool-call", id: "c1", name: "lookup", input: { orderId: "7" } }],
    model: "priced"
  }
  const answers = [lookingUp, { output: [{ type: "text", text: "Done" }], model: "unheard-of" }]
  const providers = { mixed: Provider.layerModel(async () => answers.shift()) }
  const { scores, usage, report } = await tryCase([], { expect: { maxCostUsd: 100 } }, { providers })
  expect(scores).toContainEqual(expect.objectContaining({ name: "maxCostUsd", status: "error" }))
  expect([usage.steps, usage.costUsd, report.spentUsd]).toEqual([2, undefined, undefined])
})
