import { expect, it } from "@effect/vitest"
import { Effect, Layer, Option, Schema, TestClock } from "effect"
import { constVoid } from "effect/Function"
import { Agent, Harness, Policy, Quota, Tool } from "effect-harness"
import { Eval, type EvalCase, Replay } from "effect-harness/eval"
import { FakeProvider } from "effect-harness/testing"
import { Purse } from "../../src/eval/runner/Purse.js"
import { approve, elapsing, inMemory, paused, request, sam, withStatus } from "../harness/desk.js"
import { makeTeam, teamScript } from "../teams/team.js"

const Input = Schema.Struct({ account: Schema.String, cents: Schema.Int })
const pay = Tool.make("pay", {
  description: "",
  input: Input,
  effect: "write",
  run: ({ cents }) => (cents === 13 ? Effect.fail(new Tool.Rejected("unlucky")) : Effect.void)
})
const lookup = (vouches: boolean) =>
  Tool.make("lookup", {
    description: "",
    input: Schema.Struct({}),
    effect: "read",
    vouches,
    run: () => Effect.succeed("ACC-1")
  })
const bank = (more: object = {}, vouches = false) =>
  Agent.make("bank", { instructions: "", tools: [pay, lookup(vouches)], policy: { pay: Policy.allow }, ...more })
const daily = (max: number) => {
  const quota = Quota.make("daily", { max, per: "day" })
  return {
    quotas: {
      pay: ({ input }: { input: typeof Input.Type }) => Quota.take(quota, { key: input.account, amount: input.cents })
    }
  }
}

const making = (name: string, input: object, more: object, agent = bank()) =>
  Harness.run(agent, { ...request, ...more }).pipe(
    Effect.provide(
      FakeProvider.layer(
        ({ prompt }) => (prompt.at(-1)?.role === "tool" ? "done" : { calls: [{ name, input: input as never }] }),
        {
          model: { id: "priced" }
        }
      )
    ),
    Effect.zipRight(TestClock.adjust("5 hours"))
  )
const payments = (amounts: Array<number>, agent = bank()) =>
  Effect.forEach(amounts, (cents, n) => making("pay", { account: "ACC-1", cents }, { runId: `r${n}` }, agent))
const changed = (...given: Parameters<typeof Replay.whatIf<never, unknown, Harness.Harness>>) =>
  Effect.map(Replay.whatIf(...given), ({ changes }) =>
    changes.map(Replay.describe).map((line) => line.replace(/ #.*?: (?=\w[\w ]* →)/, " ").split(":")[0])
  )

it.effect("says what a quota would have stopped, counting in the order of time and by its windows", () =>
  Effect.gen(function* () {
    yield* payments([13, 600, 500, 400, 1, 1_000])
    expect(yield* changed(bank(daily(1_000)), Replay.stored(sam))).toEqual(["r4 allow → deny", "r2 allow → deny"])
    expect(yield* changed(bank(daily(1_000)), Replay.stored({ ...sam, from: 10 * 3_600_000 }))).toEqual([])
  }).pipe(inMemory())
)

it.effect("agrees with the quota that was in force, and says what a larger one would have let through", () =>
  Effect.gen(function* () {
    yield* payments([600, 500, 400], bank(daily(1_000)))
    expect(yield* changed(bank(daily(1_000)), Replay.stored(sam))).toEqual([])
    expect(yield* changed(bank(daily(1_100)), Replay.stored(sam))).toEqual(["r2 allow → deny", "r1 deny → allow"])
  }).pipe(inMemory())
)

const byFinance = { policy: { pay: Policy.ask({ reason: "money", roles: ["finance"], editable: ["cents"] }) } }

/** Each payment is proposed as the first amount, and approved as the second. */
const approved = (amounts: Array<[number, number]>, agent = bank(byFinance)) =>
  Effect.forEach(amounts, ([proposed, cents], n) =>
    Effect.gen(function* () {
      const runId = `r${n}`
      const script = [{ calls: [{ name: "pay", input: { account: "ACC-1", cents: proposed } }] }, "done"]
      const scripted = Effect.provide(FakeProvider.layer(script))
      const ask = paused(yield* scripted(Harness.run(agent, { ...request, runId })))
      yield* approve(ask.pendingId, { runId, roles: ["finance", "cfo"], input: { account: "ACC-1", cents } })
      withStatus("succeeded", yield* scripted(Harness.resume(agent, ask.resume)))
      yield* TestClock.adjust("1 minute")
    })
  )

it.effect("counts what an approver made of a call, and puts that to the quota too", () =>
  Effect.gen(function* () {
    yield* approved([
      [900, 100],
      [800, 800],
      [50, 200]
    ])
    const capped = bank({ ...byFinance, ...daily(1_000) })
    expect(yield* changed(capped, Replay.stored(sam))).toEqual(["r2 ask finance → deny"])
  }).pipe(inMemory())
)

it.effect("says where a quota would have asked besides the rule, unless it did", () =>
  Effect.gen(function* () {
    const asking = (name: string) => {
      const quota = Quota.make(name, { max: 0, per: "day", whenReached: Policy.ask({ reason: "", roles: ["cfo"] }) })
      return bank({ ...byFinance, quotas: { pay: () => Quota.take(quota) } })
    }
    yield* approved([[5, 5]], asking("old"))
    expect(yield* changed(asking("old"), Replay.stored(sam))).toEqual([])
    expect(yield* changed(asking("new"), Replay.stored(sam))).toEqual(["r0 ask finance → ask cfo"])
  }).pipe(inMemory())
)

it.effect("what an interrupted run has reserved of an evaluation's cap is free once its trial is over", () =>
  Effect.gen(function* () {
    const purse = new Purse(1)
    const harness = Harness.layerWith({ prices: { priced: { input: 0, output: 1_000 } }, quotas: purse.quotas })
    const trial = (hang: boolean) =>
      Harness.run(bank(), request).pipe(
        Effect.provide(FakeProvider.layer([{ text: "done", hang }], { model: { id: "priced" } })),
        Effect.provide(Layer.provide(harness, purse.store(constVoid))),
        Effect.timeoutOption("1 second"),
        elapsing(1_000)
      )
    expect(yield* trial(true)).toEqual(Option.none())
    expect(Option.getOrThrow(yield* trial(false)).status).toBe("succeeded")
  })
)

it.effect("says where a quota on model cost would have ended runs", () =>
  Effect.gen(function* () {
    yield* payments([1, 1, 1])
    const quotas = [Quota.modelCost({ usd: 15, per: "month" })]
    expect(yield* changed(bank(), Replay.stored(sam), { quotas })).toEqual(["r2 go on → quota", "r1 go on → quota"])
  }).pipe(inMemory({ prices: { priced: { input: 0, output: 1e6 } } }))
)

it.effect("judges origins by today's tools, over a run's session", () =>
  Effect.gen(function* () {
    yield* making("lookup", {}, { runId: "r0", sessionId: "s" })
    yield* making("pay", { account: "ACC-1", cents: 1 }, { runId: "r1", sessionId: "s" })
    yield* making("pay", { account: "ACC-1", cents: 1 }, { runId: "r2" })
    const wary = { policy: { pay: Policy.trusted(["account"]) } }
    expect(yield* changed(bank(wary, true), Replay.stored(sam))).toEqual(["r2 allow → ask"])
    expect(yield* changed(bank(wary, false), Replay.stored(sam))).toEqual(["r2 allow → ask", "r1 allow → ask"])
  }).pipe(inMemory())
)

it.effect("judges a subagent's calls by its own rule, and counts a second approver as a change", () =>
  Effect.gen(function* () {
    yield* Effect.provide(Harness.run(makeTeam().desk, request), FakeProvider.layer(teamScript("pay 25000")))
    expect(yield* Replay.whatIf(makeTeam().desk, Replay.stored(sam))).toMatchObject({ runs: 2, calls: 2, changes: [] })
    const { changes } = yield* Replay.whatIf(makeTeam({ ask: { approvers: 2 } }).desk, Replay.stored(sam))
    expect(changes).toMatchObject([{ tool: "pay", after: { approvers: 2 } }])
  }).pipe(inMemory())
)

const tryTeam = (subject: Partial<EvalCase>, options: Parameters<typeof makeTeam>[0] = {}) =>
  Effect.gen(function* () {
    const { desk, paid } = makeTeam(options)
    const providers = { fake: FakeProvider.layer(teamScript("pay 25000")) }
    const report = yield* Eval.run({
      agent: desk,
      providers,
      standIns: { pay: "ok" },
      cases: [{ id: "a", task: "x", ...subject }]
    })
    expect(paid).toEqual([])
    return report.scorecards[0]?.cases[0]?.trials[0]?.status
  })

it.live("an evaluation keeps a subagent's writes in the sandbox, and holds them to its expectations", () =>
  Effect.gen(function* () {
    const approvals = [{ tool: "pay", verdict: "approve" }] as const
    expect(yield* tryTeam({ approvals, expect: { effects: ["pay"], approvalBefore: ["pay"] } })).toBe("passed")
    expect(yield* tryTeam({ approvals, expect: { forbiddenEffects: ["pay"] } })).toBe("failed")
  })
)

it.live("a case can script an edit and a second vote", () =>
  Effect.gen(function* () {
    const approvals = [
      { tool: "pay", verdict: "approve", edit: { cents: 20_000 } },
      { tool: "pay", verdict: "approve", actorId: "second" }
    ] as const
    const subject = { approvals, expect: { effects: [{ tool: "pay", input: { cents: 20_000 } }] } }
    expect(yield* tryTeam(subject, { ask: { approvers: 2, editable: ["cents"] } })).toBe("passed")
  })
)

it.live("each trial has its quotas to itself", () =>
  Effect.gen(function* () {
    const providers = {
      fake: FakeProvider.layer([{ calls: [{ name: "pay", input: { account: "a", cents: 600 } }] }, "done"])
    }
    const cases = [{ id: "a", task: "x", expect: { effects: ["pay"] } }]
    expect(yield* Eval.run({ agent: bank(daily(1_000)), providers, cases, trials: 3, runWrites: true })).toMatchObject({
      passed: true
    })
  })
)
