import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema, Stream } from "effect"
import { Agent, type Budget, Harness, Policy, type RunRequest, Tool } from "effect-harness"
import { Cases, Eval, Replay } from "effect-harness/eval"
import { FakeProvider, type Script } from "effect-harness/testing"
import { lookup, memoryHarness, priced, prices, refund, shop, trialsOf } from "./support.js"

const sam = { tenantId: "acme", actorId: "sam", task: "Refund order 7" }
const script = [lookup, refund(500), refund(20_000), "Both are refunded"]

/** Runs to the end, approving whatever asks. */
const finish = Effect.fnUntraced(function* (agent: Agent.Agent, request: Partial<RunRequest> = {}) {
  const full = { ...sam, runId: "r1", ...request }
  let outcome = yield* Harness.run(agent, full)
  while (outcome.status === "waiting_for_approval") {
    for (const { id } of outcome.pending) {
      yield* Harness.decide({
        tenantId: "acme",
        runId: full.runId,
        actorId: "kim",
        roles: ["lead"],
        pendingId: id,
        verdict: "approve"
      })
    }
    outcome = yield* Harness.resume(agent, { tenantId: "acme", actorId: "sam", checkpointId: outcome.checkpointId })
  }
  return outcome
})

const record = (turns: Script = script, agent = shop().agent, request: Partial<RunRequest> = {}) =>
  finish(agent, request).pipe(
    Effect.andThen(Replay.load({ tenantId: "acme", runId: "r1" })),
    Effect.provide([priced(turns), memoryHarness()])
  )

const play = (agent: Agent.Agent, provider: ReturnType<typeof Replay.layer>, request: Partial<RunRequest> = {}) =>
  Effect.provide(finish(agent, { runId: "again", ...request }), [provider, memoryHarness()])

describe("playback", () => {
  it.effect("gives the recorded outcome and usage, and runs no tool", () =>
    Effect.gen(function* () {
      const recording = yield* record()
      const { agent, ran } = shop()
      expect(yield* play(Replay.agent(agent, recording), Replay.layer(recording))).toMatchObject({
        output: "Both are refunded",
        usage: { steps: 4, toolCalls: 3, totalTokens: 60, costUsd: expect.closeTo(0.6) }
      })
      expect(ran).toEqual([])
    })
  )

  it.effect("refuses an agent whose writes are real", () =>
    Effect.gen(function* () {
      const { agent, ran } = shop()
      const outcome = yield* play(agent, Replay.layer(yield* record()))
      expect(outcome).toMatchObject({ error: { message: expect.stringContaining("would really run refund") } })
      expect(ran).toEqual([])
    })
  )

  it.effect("stops where a call ends otherwise than it did, unless told to go on", () =>
    Effect.gen(function* () {
      const recording = yield* record()
      const strict = () => Replay.agent(shop({ rule: Policy.deny("frozen") }).agent, recording)
      expect(yield* play(strict(), Replay.layer(recording))).toMatchObject({
        error: { message: expect.stringContaining("refund was completed in the recording, and is denied now") }
      })
      expect(yield* play(strict(), Replay.layer(recording, { onDivergence: "continue" }))).toMatchObject({
        status: "succeeded"
      })
    })
  )

  it.effect("repeats a recorded failure, and invents no answer to another task", () =>
    Effect.gen(function* () {
      const provider = Replay.layer(yield* record([{ error: "quota" }]))
      expect(yield* play(shop().agent, provider)).toMatchObject({ error: { reason: "quota" } })
      expect(yield* play(shop().agent, provider, { task: "Other" })).toMatchObject({
        error: { message: "No recorded run has this task" }
      })
    })
  )
})

describe("a case from stored runs", () => {
  it.effect("survives a file, passes on its playback, and fails a model that pays another amount", () =>
    Effect.gen(function* () {
      const recording = yield* record()
      const cases = yield* Cases.parse(JSON.stringify(Replay.toCase(recording)), "r1.json")
      const { agent, ran } = shop()
      const providers = { recorded: Replay.layer(recording), other: priced([refund(501), "Done"]) }
      const report = yield* Eval.run({ agent, cases, providers, standIns: { refund: "ok" }, harness: { prices } })
      expect([0, 1].map((n) => trialsOf(report, n)[0]?.status)).toEqual(["passed", "failed"])
      expect(ran).toEqual([])
    })
  )

  it.effect("keeps a session's order, and tells apart turns with the same words", () =>
    Effect.gen(function* () {
      const { agent } = shop()
      for (const runId of ["m", "z", "a"]) yield* finish(agent, { runId, sessionId: "s", task: "Yes" })
      const session = yield* Replay.loadSession({ tenantId: "acme", sessionId: "s" })
      expect(session.map((run) => run[0]?.runId)).toEqual(["m", "z", "a"])
      const subject = Replay.toCase(session)
      const turns = subject.turns?.map((turn, n) => ({ ...turn, expect: { output: { equals: `Answer ${n}` } } }))
      const report = yield* Eval.run({
        agent,
        cases: [{ ...subject, turns }],
        providers: { replay: Replay.layer(session) }
      })
      expect([subject.id, report.passed]).toEqual(["s", true])
      expect((yield* Effect.flip(Replay.loadSession({ tenantId: "globex", sessionId: "s" })))._tag).toBe("RunNotFound")
    }).pipe(Effect.provide([FakeProvider.layer(({ turn }) => `Answer ${turn}`), memoryHarness()]))
  )

  it.effect("is refused for two people's sessions of one id, and not for one that they share", () =>
    Effect.gen(function* () {
      for (const sharedSession of [false, true]) {
        for (const actorId of ["sam", "kim"])
          yield* finish(shop().agent, { runId: `${actorId}-${sharedSession}`, actorId, sessionId: "s", sharedSession })
        const runs = yield* Replay.loadSession({ tenantId: "acme", sessionId: "s", sharedSession })
        if (sharedSession) expect(Replay.toCase(runs).turns).toHaveLength(2)
        else expect(() => Replay.toCase(runs)).toThrow("share a session")
      }
    }).pipe(Effect.provide([FakeProvider.layer(() => "Hi"), memoryHarness()]))
  )

  it.effect("takes a run and its successor as one turn, which whatIf leaves unchanged", () =>
    Effect.gen(function* () {
      const { agent } = shop()
      yield* Effect.provide(finish(agent), priced([refund(500), { error: "server" }]))
      const retry = Harness.retry(agent, { tenantId: "acme", actorId: "ops", runId: "r1" })
      const { runId } = yield* Effect.provide(retry, priced(["", refund(500)]))
      const [failed, successor] = [yield* Replay.load({ ...sam, runId: "r1" }), yield* Replay.load({ ...sam, runId })]
      expect(yield* Replay.whatIf(agent, [failed, successor])).toMatchObject({ calls: 2, changes: [] })
      expect(Replay.toCase([successor, failed])).toMatchObject({
        task: sam.task,
        expect: { status: "waiting_for_approval", effects: [{ tool: "refund" }] }
      })
      expect(() => Replay.toCase(successor)).toThrow("needs that run as well")
    }).pipe(Effect.provide(memoryHarness()))
  )

  it.effect("is refused for runs that share no session", () =>
    Effect.map(record(), (run) => expect(() => Replay.toCase([run, run])).toThrow("share a session"))
  )
})

describe("whatIf", () => {
  const lines = (agent: Agent.Agent, recording: Replay.Recording) =>
    Effect.map(Replay.whatIf(agent, recording), ({ changes }) =>
      changes.map((change) => Replay.describe(change).replace(/^.*?(\}|budget): /, ""))
    )

  it.effect.each<[string, NonNullable<Parameters<typeof shop>[0]>["rule"], Array<unknown>]>([
    ["the same policy", undefined, []],
    ["a denial", Policy.deny("frozen"), ["allow → deny: frozen", "ask lead → deny: frozen"]],
    ["a looser rule", Policy.allow, ["ask lead → allow"]],
    [
      "other approvers",
      ({ input }) => (input.cents > 10_000 ? Policy.ask({ reason: "big", roles: ["cfo"] }) : Policy.allow),
      ["ask lead → ask cfo: big"]
    ],
    [
      "a reworded reason",
      ({ input }) => (input.cents > 10_000 ? Policy.ask({ reason: "big", roles: ["lead"] }) : Policy.allow),
      []
    ],
    [
      "usage at the time",
      ({ usage, actorId }) => (usage.steps > 2 ? Policy.deny(actorId) : Policy.allow),
      ["ask lead → deny: sam"]
    ],
    [
      "a rule that throws",
      () => JSON.parse("{"),
      [expect.stringContaining("rule failed"), expect.stringContaining("rule failed")]
    ]
  ])("lists what changes under %s", ([, rule, expected]) =>
    Effect.gen(function* () {
      const { agent, ran } = shop({ rule })
      expect(yield* lines(agent, yield* record())).toEqual(expected)
      expect(ran).toEqual([])
    })
  )

  it.effect("lists the calls of a tool that is gone", () =>
    Effect.gen(function* () {
      const { changes } = yield* Replay.whatIf(Agent.make("shop", { instructions: "" }), yield* record([lookup, "Hi"]))
      expect(changes).toMatchObject([{ tool: "lookup", ran: true, after: { verdict: "invalid" } }])
    })
  )

  const budgets: Array<Budget> = [
    ...[0, 2, 3, 4].flatMap((cap) => [{ maxSteps: cap }, { maxToolCalls: cap }]),
    ...[14, 30, 31, 60].flatMap((cap) => [{ maxTotalTokens: cap }, { maxInputTokens: cap }]),
    ...[0.2, 0.31, 0.7].map((cap) => ({ maxCostUsd: cap }))
  ]
  it.effect.each(budgets)("agrees with a real run under %j", (budget) =>
    Effect.gen(function* () {
      const { agent } = shop({ budget })
      const real = (yield* record(script, agent)).at(-1)
      const { changes } = yield* Replay.whatIf(agent, yield* record())
      expect(changes).toMatchObject(
        real?.kind === "run.limited" ? [{ kind: "budget", after: real.data.stopReason }] : []
      )
      expect((yield* Replay.whatIf(agent, yield* record(script, agent))).changes).toEqual([])
    })
  )

  it.effect("holds a run's last answer to a new cost cap, and takes no partial cost for a whole one", () =>
    Effect.gen(function* () {
      const under = (maxCostUsd: number, usage: object) =>
        Effect.flatMap(record([{ text: "Hi", usage }]), (run) => lines(shop({ budget: { maxCostUsd } }).agent, run))
      const long = { inputTokens: 10, outputTokens: 1_000 }
      expect(yield* under(5, long)).toEqual(["go on → max_cost"])
      expect(yield* under(11, long)).toEqual([])
      expect(yield* under(11, { ...long, hostedCalls: { web_search: 1 } })).toEqual(["go on → price_unknown"])
    })
  )

  it.effect("lists a stopped run that would go on, unless its own request set the cap", () =>
    Effect.gen(function* () {
      const budget = { maxSteps: 2 }
      expect(yield* lines(shop().agent, yield* record(script, shop({ budget }).agent))).toEqual(["max_steps → go on"])
      expect(yield* lines(shop().agent, yield* record(script, shop().agent, { budget }))).toEqual([])
    })
  )

  it.effect("reads one tenant's runs, and says how many were another agent's or had no price", () =>
    Effect.gen(function* () {
      const { agent } = shop()
      for (let n = 0; n < 2; n++) yield* finish(agent, { runId: `r${n}` })
      yield* finish(Agent.make("other", { instructions: "" }), { runId: "other" })
      yield* finish(agent, { tenantId: "globex" })
      const impact = yield* Replay.whatIf(
        shop({ budget: { maxCostUsd: 1 } }).agent,
        Replay.stored({ tenantId: "acme" })
      )
      expect(impact).toMatchObject({ runs: 2, otherRuns: 1, changes: Array(2).fill({ after: "price_unknown" }) })
      expect(yield* Stream.runCount(Replay.stored({ tenantId: "acme", agent: "other" }))).toBe(1)
    }).pipe(Effect.provide([FakeProvider.layer(["Hi"]), memoryHarness()]))
  )

  it.effect("refuses a recording with a gap", () =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(Replay.whatIf(shop().agent, (yield* record()).toSpliced(3, 1)))
      expect(error).toMatchObject({ _tag: "InvalidRequest", message: expect.stringContaining("the next number is 3") })
    })
  )
})

it.effect("reads a run whose uncertain write was settled after its ending", () =>
  Effect.gen(function* () {
    const losing = Tool.make("pay", {
      description: "Pay",
      input: Schema.Struct({}),
      effect: "write",
      run: () => Effect.fail("lost")
    })
    const make = (pay: Policy.Decision) =>
      Agent.make("shop", { instructions: "Pay.", tools: [losing], policy: { pay } })
    const key = { tenantId: "acme", runId: "r1" }
    const { pending } = yield* Harness.run(make(Policy.allow), { ...sam, ...key })
    yield* Harness.cancel(key)
    yield* Harness.settle({ ...key, actorId: "kim", pendingId: pending[0].id, resolution: "done" })
    const recording = yield* Replay.load(key)
    expect(recording.at(-1)?.kind).not.toBe("run.cancelled")
    expect(yield* Replay.whatIf(make(Policy.deny("no")), recording)).toMatchObject({
      runs: 1,
      changes: [{ kind: "policy", ran: true, after: { verdict: "deny" } }]
    })
    expect(Replay.toCase(recording).expect?.effects).toEqual([{ tool: "pay", input: {} }])
  }).pipe(Effect.provide([priced([{ calls: [{ name: "pay" }] }]), memoryHarness()]))
)

it.effect.each([true, false])("a case of a run whose task vouches (%s) is judged as that run was", (vouches) =>
  Effect.gen(function* () {
    const { agent } = shop({ rule: Policy.trusted(["orderId"]) })
    const recording = yield* record([refund(500), "Refunded"], agent, { vouches })
    const cases = [Replay.toCase(recording)]
    expect(cases[0]?.approvals?.length).toBe(vouches ? undefined : 1)
    const report = yield* Eval.run({ agent, cases, providers: { same: Replay.layer(recording) } })
    expect(trialsOf(report)).toMatchObject([{ status: "passed" }])
  })
)
