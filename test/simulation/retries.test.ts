import { afterEach, expect, it, vi } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Agent, Policy, Tool } from "effect-harness"
import { Simulation } from "effect-harness/testing"
import * as Successor from "../../src/plan/successor.js"
import { Bank, isSafe, refund, refunder } from "./bank.js"

afterEach(() => vi.restoreAllMocks())

const play = (plan: Simulation.Plan, agent = refunder()) =>
  Effect.provide(Effect.all([Simulation.run(agent, plan), Bank]), Bank.Test)

const statuses = ({ records }: Simulation.Run) => records.map(({ status }) => status)

const outage = {
  script: [{ calls: [refund(20_000)] }, { calls: [refund(30_000)] }],
  faults: [{ outage: "model_call", call: 1, lasts: 600_000 }]
} as const

const halfway = {
  script: [{ calls: [refund(5), refund(6)] }],
  request: { budget: { maxToolCalls: 1 } },
  retries: [{ budget: {}, processes: 2 }]
} as const

it.effect("with nobody to retry it, an outage ends the run", () =>
  Effect.map(play(outage), ([run, paid]) => {
    expect(run.outcome).toMatchObject({ status: "failed", error: { _tag: "ModelError" } })
    expect(paid.map(({ cents }) => cents)).toEqual([20_000])
  })
)

it.effect("racing retries finish a run once the vendor is back, and approvals and numbers span the chain", () =>
  Effect.gen(function* () {
    const [run, paid] = yield* play({
      ...outage,
      faults: [...outage.faults, { crash: "after_effect", call: 2 }],
      retries: [{ processes: 2 }, { after: 600_000, processes: 3 }]
    })
    expect(statuses(run)).toEqual(["failed", "failed", "succeeded"])
    expect(run.outcome.runId).toBe(run.record.runId)
    expect(paid.map(({ cents, key }) => [cents, run.approved(key)])).toEqual([
      [20_000, true],
      [30_000, true]
    ])
    expect(run.timeline).toMatch(/#1 EFFECT.*OUTAGE.*0:10:00 +retried +by operator.*#2 EFFECT[^\n]*\n[^\n]*CRASH/s)
  })
)

it.effect("a limited run goes on within its response, whichever append a crash falls on", () =>
  Effect.gen(function* () {
    const [{ boundaries }] = yield* play(halfway)
    for (const crash of ["before_append", "after_append"] as const) {
      for (let nth = boundaries.filter((one) => one === crash).length; nth > 0; nth--) {
        const [run, paid] = yield* play({ ...halfway, faults: [{ crash, nth }] })
        expect([statuses(run), paid.map(({ cents }) => cents)], run.timeline).toEqual([
          ["limited", "succeeded"],
          [5, 6]
        ])
      }
    }
  })
)

it.effect("a read that a limit has cut off runs again in the successor", () =>
  Effect.gen(function* () {
    const run = () => Effect.sleep("2 seconds")
    const tools = [Tool.make("find", { description: "Find", input: Schema.Struct({}), effect: "read", run })]
    const { records } = yield* Simulation.run(Agent.make("finder", { instructions: "", tools }), {
      script: [{ calls: [{ name: "find" }] }],
      request: { budget: { maxDuration: 1_000 } },
      retries: [{ budget: {} }]
    })
    expect(records.map(({ status, calls }) => [status, calls[0]?.attempts.length])).toEqual([
      ["limited", 1],
      ["succeeded", 1]
    ])
  })
)

it.effect("a write in doubt passes to the successor, where a person has it run again with its key", () =>
  Effect.gen(function* () {
    const keys: Array<string> = []
    const pay = Tool.make("pay", {
      description: "Pay",
      input: Schema.Struct({}),
      effect: "write",
      run: (_, { idempotencyKey }) => Effect.sync(() => keys.push(idempotencyKey))
    })
    const slowRule = () => Effect.delay(Effect.succeed(Policy.allow), 1_400)
    const run = yield* Simulation.run(
      Agent.make("payer", { instructions: "", tools: [pay], policy: { pay: slowRule } }),
      {
        script: [{ calls: [{ name: "pay" }] }],
        request: { budget: { maxDuration: 1_500 } },
        faults: [{ crash: "after_effect" }],
        answers: [
          { call: 1, resolution: "retry" },
          { call: 1, resolution: "retry" }
        ],
        retries: [{ budget: {}, processes: 2 }]
      }
    )
    expect(statuses(run)).toEqual(["limited", "succeeded"])
    expect(keys).toEqual([keys[0], keys[0]])
  })
)

it.effect.each<[string, Simulation.Plan, (whole: Successor.Inheritance) => Successor.Inheritance, string]>([
  [
    "the conversation",
    { ...outage, retries: [{ after: 600_000 }] },
    (whole) => ({ ...whole, transcript: [] }),
    "a successor has lost part of the conversation"
  ],
  [
    "a finished write",
    halfway,
    (whole) => ({ ...whole, drafts: whole.drafts.filter(({ kind }) => kind !== "tool.inherited") }),
    "call 1 (refund) started twice"
  ]
])("a successor that forgets %s is found out", ([, plan, forget, reason]) => {
  const { inheritanceOf } = Successor
  vi.spyOn(Successor, "inheritanceOf").mockImplementation((ended) => forget(inheritanceOf(ended)))
  return Effect.map(Effect.flip(play(plan)), ({ message }) => expect(message).toContain(reason))
})

it.effect("a right agent passes under generated outages", () =>
  Effect.gen(function* () {
    const seen = new Set<string>()
    const property = (run: Simulation.Run) => Effect.tap(isSafe()(run), () => seen.add(statuses(run).join()))
    yield* Simulation.check(refunder(), { property, provide: Bank.Test, outages: 2, runs: 40, seed: 1 })
    expect([...seen].sort()).toEqual(["failed,failed,succeeded", "failed,succeeded", "succeeded"])
  })
)

it.effect("a failure that needs a retry shrinks to one call and one outage", () =>
  Effect.gen(function* () {
    const property = ({ records }: Simulation.Run) => records.length === 1
    const check = Simulation.check(refunder(), { property, provide: Bank.Test, outages: 2, seed: 1 })
    const failure = yield* Effect.flip(check)
    expect(failure).toHaveProperty("plan.faults", [{ outage: "model_call", call: 1 }])
    expect(failure).toHaveProperty("plan.retries", [{}])
  })
)
