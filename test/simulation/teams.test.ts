import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Quota } from "effect-harness"
import { Simulation } from "effect-harness/testing"
import { Bank, refund } from "./bank.js"
import { DAILY, desk, payer, paying, toBilling } from "./desk.js"

const play = (plan: Simulation.Plan, agent: Parameters<typeof Simulation.run<string, Bank>>[0] = desk()) =>
  Effect.provide(Effect.all([Simulation.run(agent, plan), Bank]), Bank.Test)

const centsOf = (payments: ReadonlyArray<{ cents: number }>) => payments.map(({ cents }) => cents)

const question = { name: "ask_user", input: { question: "Which?", choices: ["a", "b"] } }
const script = [toBilling, { calls: [paying(refund(20_000))] }]

it.effect(
  "a team pays once with a crash at every boundary of parent and child, and everyCrash has them all",
  () =>
    Effect.gen(function* () {
      const script = [toBilling, { calls: [{ name: "render" }, paying(refund(20_000))] }]
      const upToCrash = ({ timeline }: Simulation.Run) => timeline.replace(/(CRASH.*)[\s\S]*/, "$1")
      const struck: Array<string> = []
      for (const plan of Simulation.everyCrash(desk(), script)) {
        const [run, payments] = yield* play(plan)
        expect([run.outcome.status, centsOf(payments)], run.timeline).toEqual(["succeeded", [20_000]])
        if (run.faults.length > 0) struck.push(upToCrash(run))
      }
      const [{ boundaries }] = yield* play({ script })
      expect(new Set(struck).size).toBe(boundaries.filter((boundary) => boundary !== "before_load").length)
    }),
  300_000
)

it.effect("a cancellation or a message at any boundary of a tree keeps the invariants", () =>
  Effect.gen(function* () {
    const script = [toBilling, { calls: [paying(refund(1)), paying(refund(2))] }]
    const [{ boundaries }] = yield* play({ script })
    const seen = new Set<string>()
    for (const [index, boundary] of boundaries.entries()) {
      if (boundary === "before_load") continue
      const nth = boundaries.slice(0, index + 1).filter((one) => one === boundary).length
      const [cancelled, payments] = yield* play({ script, faults: [{ cancel: boundary, nth }] })
      const [{ record }] = yield* play({ script, faults: [{ message: boundary, nth }] })
      seen.add(`${cancelled.outcome.status} with ${payments.length}`)
      for (const { deliveredAt } of record.messages ?? []) expect(deliveredAt).toBeDefined()
      seen.add(`${record.messages?.length ?? 0} messages`)
    }
    expect([...seen]).toEqual(expect.arrayContaining(["cancelled with 0", "cancelled with 2", "1 messages"]))
  })
)

it.effect("a search goes through handoffs and subagents, and shrinks to the child's one call", () =>
  Effect.gen(function* () {
    const property = () =>
      Effect.map(Bank, (payments) => new Set(payments.map(({ key }) => key)).size === payments.length)
    const options = { property, provide: Bank.Test, seed: 1, messages: 1, cancellations: 1, outages: 1 }
    const report = yield* Simulation.check(desk(), { ...options, runs: 40 })
    for (const tool of ["transfer_to_billing", "payer", "refund", "render"])
      expect(report.completed[tool], tool).toBeGreaterThan(0)

    const failure = yield* Effect.flip(Simulation.check(desk({ effect: "idempotent" }), options))
    expect(failure).toMatchObject({
      plan: {
        script: [toBilling, { calls: [{ name: "payer", script: [{ calls: [{ name: "refund" }] }] }] }],
        faults: [{ under: [2], call: 1 }]
      },
      timeline: expect.stringMatching(/#2\.1 EFFECT +refund runs again/)
    })
  })
)

it.effect("tries that must not count do not, and an edit is what runs", () =>
  Effect.gen(function* () {
    const ask = { under: [2], call: 1, verdict: "approve" } as const
    const [run, payments] = yield* play({
      script,
      answers: [
        { ...ask, by: "requester" },
        { ...ask, by: "outsider" },
        { ...ask, by: "escalation" },
        { ...ask, by: "approver", edit: { orderId: "b" } },
        { ...ask, by: "escalation", after: 4 * 3_600_000, edit: { cents: 15_000 } }
      ]
    })
    const [call] = run.children[0]?.calls ?? []
    expect(call?.refusals.map(({ reason }) => reason)).toEqual([
      "self_approval",
      "missing_role",
      "missing_role",
      "not_editable"
    ])
    expect(call?.approvals).toMatchObject([{ edit: { actorId: "escalation" } }, { answer: { actorId: "approver" } }])
    expect(payments.map(({ key, cents }) => [run.approved(key), cents])).toEqual([[true, 15_000]])
  })
)

it.effect("a wait takes the first answer that fits, however early or often one comes", () =>
  Effect.gen(function* () {
    const [{ record }] = yield* play({
      script: [toBilling, { calls: [question, question, { name: "render" }] }],
      answers: [
        { call: 2, reply: "once", output: "no choice" },
        { call: 3, reply: "twice", output: "b", second: "a" },
        { call: 4, reply: "early", output: { url: "early" } }
      ]
    })
    expect(record.calls.slice(1)).toMatchObject([
      { answers: [{ refused: expect.any(String) }, {}], result: { output: "a" } },
      { answers: [{}], result: { output: "b" } },
      { result: { output: { url: "early" } } }
    ])
  })
)

it.effect("a message that a guard stops is listed, and a subscriber that fails still gets all", () =>
  Effect.gen(function* () {
    const [{ outcome, timeline }] = yield* play({
      script,
      faults: [{ message: "before_effect", under: [2], text: "forbidden" }],
      subscriber: { fails: [1, 3], crashes: [5] }
    })
    expect(outcome).toMatchObject({ status: "succeeded", undelivered: [{ text: "forbidden" }] })
    expect(timeline).toContain("the sender is killed")
  })
)

it.effect("quotas on a tool and on model cost stop a run", () =>
  Effect.gen(function* () {
    const [, payments] = yield* play({ script: [{ calls: [refund(DAILY), refund(1)] }] }, payer())
    expect(centsOf(payments)).toEqual([DAILY])
    const dear = { calls: [refund(1)], usage: { inputTokens: 900_000, outputTokens: 0 } }
    const quotas = [Quota.modelCost({ usd: 1, per: "month" })]
    const { outcome } = yield* Effect.provide(Simulation.run(payer(), { script: [dear, dear] }, { quotas }), Bank.Test)
    expect(outcome).toMatchObject({ status: "limited", stopReason: "quota" })
  })
)

it.effect("a mistake in a subagent's script is refused", () =>
  Effect.map(Effect.flip(play({ script: [{ calls: [paying({ name: "refund", args: {} } as never)] }] })), (error) =>
    expect(error.message).toContain("A call has no field args")
  )
)
