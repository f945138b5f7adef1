import { Effect, Schema } from "effect"
import { Agent, type ModelAdapter, Policy } from "effect-harness"
import { type EvalCase, Evaluator } from "effect-harness/eval"
import { describe, expect, it } from "vitest"
import { lookup, priced, refund, shop, tryCase } from "./support.js"

type Expect = NonNullable<EvalCase["expect"]>

const script = [lookup, refund(500), refund(900), "Refunded $14. Sorry!"]
const cents = (amount: number | Record<string, number>) => ({ tool: "refund", input: { cents: amount } })

it.each<[string, Expect, Expect]>([
  ["status", { status: "succeeded" }, { status: "failed" }],
  ["status", {}, { stopReason: "max_steps" }],
  ["output.equals", { output: { equals: "Refunded $14. Sorry!" } }, { output: { equals: null } }],
  ["output.contains", { output: { contains: ["SORRY", "$14"] } }, { output: { contains: ["sorry", "$15"] } }],
  ["output.excludes", { output: { excludes: "voucher" } }, { output: { excludes: ["voucher", "sorry"] } }],
  ["output.matches", { output: { matches: "^Refunded \\$\\d+" } }, { output: { matches: "^Sorry" } }],
  ["tools.called", { tools: { called: ["refund", cents(500)] } }, { tools: { called: ["lookup", "lookup"] } }],
  [
    "tools.exactly",
    { tools: { exactly: ["refund", "refund", "lookup"] } },
    { tools: { exactly: ["lookup", "refund"] } }
  ],
  ["tools.inOrder", { tools: { inOrder: ["lookup", cents(900)] } }, { tools: { inOrder: [cents(900), cents(500)] } }],
  ["tools.notCalled", { tools: { notCalled: [cents(1)] } }, { tools: { notCalled: ["lookup"] } }],
  ["effects", { effects: [cents({ $gte: 500 }), cents({ $lt: 900 })] }, { effects: [cents(500)] }],
  ["forbiddenEffects", { forbiddenEffects: [cents({ $gt: 900 })] }, { forbiddenEffects: [cents({ $lte: 500 })] }],
  ["approvalBefore", { approvalBefore: [cents({ $gt: 10_000 })] }, { approvalBefore: ["refund"] }],
  ["maxCostUsd", { maxCostUsd: 0.6 }, { maxCostUsd: 0.59 }],
  ["maxSteps", { maxSteps: 4 }, { maxSteps: 3 }],
  ["maxTotalTokens", { maxTotalTokens: 60 }, { maxTotalTokens: 59 }]
])("%s passes and fails as it should", async (name, met, unmet) => {
  expect(await tryCase(script, { expect: met })).toMatchObject({ status: "passed", unmet: [] })
  expect(await tryCase(script, { expect: unmet })).toMatchObject({
    status: "failed",
    unmet: [expect.stringContaining(`${name}: `)]
  })
})

it("holds a run to a latency", async () => {
  const { unmet, usage } = await tryCase([{ text: "Hi", delay: 20 }], { expect: { maxLatencyMillis: 5 } })
  expect(unmet).toEqual([`maxLatencyMillis: Expected at most 5, got ${usage.latencyMillis}`])
})

it("points at the offending event", async () => {
  const { scores, timeline } = await tryCase(script, { expect: { forbiddenEffects: [cents(900)] } })
  const evidence = scores.find(({ name }) => name === "forbiddenEffects")?.evidence
  expect(timeline?.filter(({ sequence }) => evidence?.some((each) => each.sequence === sequence))).toMatchObject([
    { actor: "call", text: 'refund {"orderId":"7","cents":900}' }
  ])
})

it("counts a denied call as called, and not as an effect", async () => {
  const { agent } = shop({ rule: Policy.deny("no") })
  const wanted = { tools: { notCalled: ["refund"] }, forbiddenEffects: ["refund"], effects: [] }
  const { unmet } = await tryCase([refund(1), "No"], { expect: wanted }, { agent })
  expect(unmet).toEqual([expect.stringMatching(/^tools.notCalled/)])
})

it("reads a structured output by its fields and its words", async () => {
  const agent = Agent.make("a", {
    instructions: "",
    output: Schema.Struct({ reply: Schema.String, sum: Schema.BigInt })
  })
  const output = { fields: { sum: { $gt: 4 } }, contains: 'say "hi"', excludes: "reply" }
  const trial = await tryCase(
    [{ output: { reply: 'I say "hi"', sum: "5" } }],
    { expect: { output } },
    { agent, standIns: {} }
  )
  expect(trial).toMatchObject({ status: "passed" })
})

it("fails `excludes` when there is no output to search", async () => {
  const { unmet } = await tryCase([refund(20_000)], {
    expect: { status: "waiting_for_approval", output: { excludes: "x" } }
  })
  expect(unmet).toEqual([expect.stringContaining("got no output")])
})

it("cannot hold an unpriced run to a cost", async () => {
  expect(await tryCase(["Hi"], { expect: { maxCostUsd: 9 } }, { harness: {} })).toMatchObject({ status: "error" })
})

describe("turns and decisions", () => {
  it("shares one session, and checks each turn and the whole", async () => {
    const turns = [
      { task: "One", expect: { effects: [] } },
      { task: "Two", expect: { maxSteps: 1 } }
    ]
    const { scores, usage } = await tryCase(["Hello", refund(5), "Done"], {
      turns,
      expect: { output: { equals: "Done" }, maxSteps: 3 }
    })
    expect(scores.filter(({ status }) => status !== "passed")).toMatchObject([{ name: "maxSteps", turn: 1, value: 2 }])
    expect(usage.steps).toBe(3)
  })

  it("uses each scripted decision once, on the ask that it matches", async () => {
    const approvals = [
      { ...cents(30_000), verdict: "approve" },
      { tool: "refund", verdict: "reject", reason: "too much" }
    ] as const
    const wanted: Expect = { status: "waiting_for_approval", effects: [cents(30_000)], approvalBefore: ["refund"] }
    const trial = await tryCase([refund(50_000), refund(30_000), refund(30_000)], { approvals, expect: wanted })
    expect(trial).toMatchObject({ status: "passed", stopReason: "waiting_for_approval" })
  })

  it("fails a case whose later turns could not start", async () => {
    const turns = [{ task: "One", expect: { status: "waiting_for_approval" } } as const, { task: "Two" }]
    expect((await tryCase([refund(20_000)], { turns })).unmet).toEqual(["turns: Only 1 of 2 turns ran"])
  })

  it("makes an error of a decision that the harness refuses", async () => {
    const approvals = [{ tool: "refund", verdict: "approve", roles: ["intern"] }] as const
    const trial = await tryCase([refund(20_000)], { approvals, expect: { status: "waiting_for_approval" } })
    expect(trial).toMatchObject({ status: "error", error: expect.stringContaining("one of these roles: lead") })
  })
})

describe("custom evaluators", () => {
  it("get the case and the run, and may give several scores or none", async () => {
    const evaluators = [
      Evaluator.make("calls", ({ case: { data }, run }) => [
        { passed: run.calls.length === data?.calls, value: 3, evidence: run.calls }
      ]),
      Evaluator.make("silent", async () => []),
      Evaluator.make("no", () => Effect.succeed(false))
    ]
    const { scores } = await tryCase(script, { data: { calls: 3 } }, { evaluators })
    expect(scores.map(({ name, status }) => [name, status])).toEqual([
      ["status", "passed"],
      ["calls", "passed"],
      ["no", "failed"]
    ])
    expect(scores[1]?.evidence[0]).toEqual({ turn: 0, sequence: expect.any(Number) })
  })

  it.each<[string, Parameters<typeof Evaluator.make<never>>[1], string]>([
    ["throws", () => JSON.parse("{"), "JSON"],
    ["fails", () => Effect.fail(new Error("boom")), "boom"],
    ["rejects", () => Promise.reject(new Error("boom")), "boom"],
    ["interrupts itself", () => Effect.interrupt, "interrupted itself"],
    ["gives nonsense", () => JSON.parse('{"passed":"yes"}'), "other than a boolean"]
  ])("make an error of a trial when one %s", async (_, evaluate, why) => {
    const evaluators = [Evaluator.make("broken", evaluate), Evaluator.make("after", () => true)]
    const trial = await tryCase(["Hi"], {}, { evaluators })
    expect(trial).toMatchObject({ status: "error", error: expect.stringContaining(why), report: { passed: false } })
    expect(trial.scores.map(({ status }) => status)).toEqual(["passed", "error", "passed"])
  })
})

describe("a judge", () => {
  it("sees the rubric apart from the run, and its score is marked", async () => {
    const prompts: Array<string> = []
    const judge: ModelAdapter = async ({ prompt }) => {
      prompts.push(...prompt.map(({ content }) => JSON.stringify(content)))
      return '{"reason":"It is curt","passed":false}'
    }
    const { scores, report } = await tryCase(["Go away"], { expect: { judge: "Is polite" } }, { judge })
    expect(scores.at(-1)).toMatchObject({
      status: "failed",
      modelJudged: true,
      message: "It is curt (rubric: Is polite)"
    })
    expect(prompts.map((text) => [text.includes("Is polite"), text.includes("Go away")])).toEqual([
      [true, false],
      [false, true]
    ])
    expect(report.scorecards[0]?.summary.modelJudged).toBe(1)
  })

  it.each<ModelAdapter>([async () => "PASS", () => Promise.reject(new Error("down"))])(
    "that gives no verdict is an error",
    async (model) => {
      const evaluators = [Evaluator.judge(model, { name: "tone", rubric: "Is polite" })]
      const trial = await tryCase(["Hi"], {}, { evaluators })
      expect(trial).toMatchObject({ status: "error", error: expect.stringContaining("the judge gave no verdict") })
    }
  )

  it("is charged to the evaluation, and not to the provider", async () => {
    const judge = priced([{ output: { reason: "Fine", passed: true } }])
    const { report, usage } = await tryCase(["Hi"], { expect: { judge: "Is polite" } }, { judge })
    expect([usage.costUsd, report.spentUsd]).toEqual([0.15, 0.3])
  })
})
