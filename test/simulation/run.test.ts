import { setTimeout as delay } from "node:timers/promises"
import { expect, it } from "@effect/vitest"
import { Clock, Context, Effect, Layer, Schema, TestClock } from "effect"
import { Agent, Policy, Redact, Tool } from "effect-harness"
import { Simulation } from "effect-harness/testing"
import { Bank, isSafe, refund, refunder } from "./bank.js"

const statuses = ({ record }: Simulation.Run) => record.calls.map(({ result }) => result?.status)

const play = (plan: Simulation.Plan, agent = refunder()) =>
  Effect.provide(Effect.all([Simulation.run(agent, plan), Bank]), Bank.Test)

const worker = (
  run: (input: unknown, context: { readonly signal: AbortSignal }) => Effect.Effect<unknown, unknown> | Promise<unknown>
) =>
  Agent.make("worker", {
    instructions: "",
    tools: [
      Tool.make("work", { description: "Work", input: Schema.Struct({}), effect: "write", timeout: "1 minute", run })
    ],
    policy: { work: Policy.allow }
  })

const working = { script: [{ calls: [{ name: "work" }] }] }

it.effect("people approve unless the plan says otherwise, and only what they approved is approved", () =>
  Effect.gen(function* () {
    const [run, payments] = yield* play({
      script: [{ calls: [refund(1), refund(20_000), refund(30_000)] }],
      answers: [{ call: 3, verdict: "reject" }],
      faults: [{ crash: "before_append", event: "approval.decided", call: 3 }]
    })
    expect(statuses(run)).toEqual(["completed", "completed", "denied"])
    expect(payments.map(({ key }) => run.approved(key))).toEqual([false, true])
    expect(run.approved("another key")).toBe(false)
    expect(run.outcome).toMatchObject({ status: "succeeded", output: "Done." })
  })
)

it.effect("under redaction, what people say is recorded masked, and an edit that would be is not made", () =>
  Effect.gen(function* () {
    const card = "4242 4242 4242 4242"
    const agent = Agent.make("asker", { instructions: "", tools: [Tool.askUser(), ...refunder().tools.values()] })
    const plan: Simulation.Plan = {
      script: [{ calls: [{ name: "ask_user", input: { question: "Which card?" } }, refund(20_000)] }],
      answers: [
        { call: 1, reply: "twice", output: card },
        { call: 2, verdict: "approve", edit: { orderId: card } }
      ],
      faults: [{ message: "model_call", text: `Use ${card}` }]
    }
    const run = yield* Simulation.run(agent, plan, { redact: [Redact.cardNumbers] })
    expect(statuses(run)).toEqual(["completed", "completed"])
    expect(run.events.map(({ kind }) => kind)).toContain("message.delivered")
    expect(JSON.stringify(run.events)).not.toContain(card)
    expect(yield* Bank).toMatchObject([{ orderId: "a" }])
  }).pipe(Effect.provide(Bank.Test))
)

it.effect("a crash drains nothing, where an interruption lets the result be recorded", () =>
  Effect.gen(function* () {
    const script = [{ calls: [refund(5)] }]
    const mislabelled = refunder({ effect: "idempotent" })
    const [, killed] = yield* play({ script, faults: [{ crash: "after_effect", call: 1 }] }, mislabelled)
    const [, stopped] = yield* play({ script, faults: [{ interrupt: "after_effect", call: 1 }] }, mislabelled)
    expect([killed.length, stopped.length]).toEqual([2, 1])
  })
)

it.effect("people tell the truth about an uncertain write, so it is paid exactly once", () =>
  Effect.gen(function* () {
    for (const crash of ["before_effect", "after_effect"] as const) {
      let paid = 0
      const run = yield* Simulation.run(
        worker(() => Effect.sync(() => paid++)),
        { ...working, faults: [{ crash, call: 1 }] }
      )
      const [settlement] = run.record.calls[0]?.settlements ?? []
      expect([paid, settlement?.resolution]).toEqual([1, crash === "before_effect" ? "retry" : "done"])
    }
  })
)

it.effect("a process that is frozen past a write's timeout still makes that write", () =>
  Effect.gen(function* () {
    let paid = 0
    const plan = { ...working, faults: [{ freeze: "before_effect" }] } as const
    const agent = worker(() => Effect.sync(() => paid++))
    const run = yield* Simulation.run(agent, plan, { limits: { lease: "1 minute" } })
    expect([paid, run.record.calls[0]?.settlements.at(-1)?.resolution]).toEqual([1, "done"])
  })
)

it.effect("where nobody can know what a write did, the run is cancelled and the write stays uncertain", () =>
  Effect.gen(function* () {
    const run = yield* Simulation.run(
      worker(() => Effect.fail("502")),
      working
    )
    expect(run.outcome).toMatchObject({ status: "cancelled", uncertain: [{ tool: "work" }] })
    expect(run.timeline).toContain("nobody can say what work did")
  })
)

it.effect("an ended run's uncertain write is settled", () =>
  Effect.gen(function* () {
    const plan = { ...working, faults: [{ crash: "after_effect" }], rounds: [{}, { cancel: true }] } as const
    const run = yield* Simulation.run(
      worker(() => Effect.void),
      plan
    )
    expect(run.outcome).toMatchObject({ status: "cancelled", uncertain: [] })
    expect(run.events.map(({ kind }) => kind).slice(-3)).toEqual(["run.cancelled", "effect.settled", "tool.completed"])
  })
)

it.live.each([
  ["a Promise", () => delay(20)],
  [
    "a Promise under a timeout",
    () =>
      Effect.timeout(
        Effect.promise(() => delay(20)),
        "1 second"
      )
  ],
  ["sleeps and Promises in turn", () => Effect.all([Effect.sleep("5 seconds"), Effect.promise(() => delay(5))])],
  [
    "sleeps side by side",
    () =>
      Effect.all([Effect.sleep("5 seconds"), Effect.sleep("50 seconds"), Effect.promise(() => delay(5))], {
        concurrency: 2
      })
  ]
] as const)("time waits for a tool that takes %s", ([, work]) =>
  Effect.map(Simulation.run(worker(work), working, { patience: "1 day" }), (run) =>
    expect(statuses(run)).toEqual(["completed"])
  )
)

it.live.each([
  ["sleeps too long", () => Effect.sleep("1 hour"), "1 day"],
  ["never ends", () => Effect.never, "1 day"],
  ["has a Promise that never settles", () => new Promise(() => {}), 5]
] as const)("a tool that %s times out", ([, work, patience]) =>
  Effect.map(Simulation.run(worker(work), working, { patience }), ({ timeline }) =>
    expect(timeline).toMatch(/0:01:00 +#1 uncertain .*did not finish within 60000 ms/)
  )
)

it.effect("it starts at the TestClock's time, and leaves that clock alone", () =>
  Effect.gen(function* () {
    yield* TestClock.setTime(1e12)
    const run = yield* Simulation.run(
      worker(() => Effect.delay(Clock.currentTimeMillis, 7)),
      working
    )
    expect(run.record.calls[0]?.result).toEqual({ status: "completed", output: 1e12 + 7 })
    expect(yield* Clock.currentTimeMillis).toBe(1e12)
  })
)

class Limit extends Context.Tag("Limit")<Limit, number>() {}

const limited = (provide: (requester: Tool.Requester) => Layer.Layer<Limit, string>) =>
  Agent.make("limited", {
    instructions: "",
    tools: [
      Tool.make("pay", {
        description: "Pay",
        input: Schema.Struct({ usd: Schema.Number }),
        effect: "write",
        run: () => Limit
      })
    ],
    policy: {
      pay: async ({ input }) =>
        Effect.map(Limit, (limit) =>
          input.usd < limit ? Policy.allow : Policy.ask({ reason: "large", expiresIn: "1 hour" })
        )
    },
    output: Schema.Struct({ at: Schema.DateFromNumber }),
    budget: { maxCostUsd: 1 },
    requires: ["handoffs"],
    provide
  })

it.live("the model finds the edge of a rule that needs the agent's own services, and a late answer expires", () =>
  Effect.gen(function* () {
    const agent = limited(({ tenantId }) =>
      Layer.effect(
        Limit,
        Effect.promise(() => delay(5, tenantId === "globex" ? 250 : 0))
      )
    )
    const pay = (usd: number, past?: true) => ({ name: "pay", input: { usd }, edge: { path: ["usd"], past } })
    const run = yield* Simulation.run(agent, {
      script: [{ calls: [pay(1), pay(1e6), pay(1, true)] }],
      answers: [{ call: 3, verdict: "approve", after: 7_200_000 }],
      request: { tenantId: "globex" }
    })
    expect(run.record.calls.map(({ input }) => input)).toEqual([{ usd: 249.99 }, { usd: 249.99 }, { usd: 250 }])
    expect(run.record.calls[2]?.approvals).toMatchObject([{ voided: "expired" }])
    expect(run.outcome).toMatchObject({ status: "succeeded", output: { at: expect.any(Date) } })
  })
)

it.effect.each([
  [Layer.fail("no database"), "services could not be built for run simulated: no database"],
  [Layer.effect(Limit, Effect.never), "the run never ended"]
] as const)("a run that cannot start fails with the reason", ([layer, reason]) =>
  Effect.map(
    Effect.flip(
      Simulation.run(
        limited(() => layer),
        { script: [] }
      )
    ),
    ({ message }) => expect(message).toContain(reason)
  )
)

it.effect.each([
  [{ script: [], faults: [{ crash: "after_efect" }] }, `faults.0: crash: Expected "before_append"`],
  [{ script: [], faults: [{ kill: "after_effect" }] }, "Expected one of crash, freeze"],
  [{ script: [refund(5)] }, "A turn has no field name"],
  [{ script: [{ calls: [{ name: "refund", args: {} }] }] }, "A call has no field args"],
  [{ script: [], faults: [{ crash: "after_effect", call: 0 }] }, "call"],
  [{ script: [], fault: [] }, "fault"],
  [{ script: [() => "Done"] }, "A function cannot be part of a plan"]
])("a plan with a mistake is refused", ([plan, named]) =>
  Effect.map(Effect.flip(play(plan as never)), (error) =>
    expect(error).toMatchObject({ _tag: "InvalidRequest", message: expect.stringContaining(named as string) })
  )
)

it.effect("an effect can be named by the step that proposed it", () =>
  Effect.map(
    play({ script: [{ calls: [refund(1)] }, { calls: [refund(2)] }], faults: [{ crash: "after_effect", step: 2 }] }),
    ([{ timeline }]) => expect(timeline).toMatch(/#2 EFFECT.*\n.*CRASH/)
  )
)

it.effect.each<Simulation.PlannedTurn>([{ error: "overloaded" }, { hang: true }, { text: ["a", "b"], cutAfter: 1 }])(
  "a model that the script breaks with %j fails the run, and not the test",
  (turn) => Effect.map(play({ script: [turn] }), ([{ outcome }]) => expect(outcome.status).toBe("failed"))
)

it.effect("everyCrash kills a process after every append and every effect of a script", () =>
  Effect.gen(function* () {
    const script = [
      { calls: [{ name: "lookup", input: { orderId: "a" } }] },
      { calls: [refund(5), refund(20_000)] },
      "Done"
    ]
    const plans = Simulation.everyCrash(refunder(), script)
    const crashedAt = new Set<string>()
    for (const plan of plans) {
      const [run, payments] = yield* play(plan)
      expect(
        payments.map(({ cents }) => cents),
        run.timeline
      ).toEqual([5, 20_000])
      if (run.faults.length > 0) crashedAt.add(run.timeline.replace(/(CRASH.*)[\s\S]*/, "$1"))
    }
    const [{ boundaries }] = yield* play({ script })
    for (const boundary of new Set(boundaries)) {
      if (boundary === "before_load") continue
      for (let nth = boundaries.filter((one) => one === boundary).length; nth > 0; nth--) {
        const [{ timeline }] = yield* play({ script, faults: [{ crash: boundary, nth }] })
        expect(crashedAt).toContain(timeline.replace(/(CRASH.*)[\s\S]*/, "$1"))
      }
    }
    const mislabelled = Simulation.check(refunder({ effect: "idempotent" }), {
      plans,
      property: isSafe(),
      provide: Bank.Test
    })
    expect((yield* Effect.flip(mislabelled)).message).toContain("paid twice")
  })
)
