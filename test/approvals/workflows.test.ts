import { expect, it } from "@effect/vitest"
import { Effect, Schema, TestClock } from "effect"
import { Agent, Audit, Harness, Policy, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { isAllowedEdit } from "../../src/approvals/edits.js"
import {
  approve,
  type DeskOptions,
  inMemory,
  key,
  kinds,
  makeDesk,
  paused,
  RefundInput,
  refund,
  request,
  sam,
  withStatus
} from "../harness/desk.js"
import { report } from "../teams/team.js"

const refunding = (cents: number) => Effect.provide(FakeProvider.layer([{ calls: [refund(cents)] }, report]))
const finance = (actorId: string, more: Partial<Harness.DecideRequest> = {}) => ({
  actorId,
  roles: ["finance"],
  ...more
})
const edit = (cents: unknown, orderId = "1042") => ({ input: { orderId, cents } as never })
const tryAgain = (pendingId: string) =>
  Harness.settle({ ...key, actorId: "kim", roles: ["finance"], pendingId, resolution: "retry" })
const pending = Effect.map(Harness.inspect(key), (run) => run.pending)

const editable = ["cents"]
const tiered: DeskOptions["rule"] = ({ input: { cents } }) => {
  if (cents > 5_000_000) return Policy.deny("too much")
  if (cents > 2_000_000) return Policy.ask({ reason: "huge", roles: ["cfo"], editable })
  if (cents > 1_000_000) return Policy.ask({ reason: "large", roles: ["finance", "audit"], approvers: 2, editable })
  return Policy.ask({ reason: "money", roles: ["finance"], editable, escalate: [{ after: "4 hours", roles: ["cfo"] }] })
}

const started = (options: DeskOptions = {}) =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const agent = desk.agent({ rule: tiered, ...options })
    const pause = paused(yield* Harness.run(agent, request))
    const resume = Effect.flatMap(Harness.inspect(key), ({ outcome }) =>
      Harness.resume(agent, paused(outcome as never).resume)
    )
    return { id: pause.pendingId, resume, paid: () => desk.paid.map(({ cents }) => cents) }
  })

it.effect("two votes by one person, under two roles, do not pay", () =>
  Effect.gen(function* () {
    const { id, resume, paid } = yield* started()
    yield* approve(id, finance("kim"))
    yield* approve(id, { actorId: "kim", roles: ["audit"] })
    expect(paused(yield* resume).pending).toMatchObject([{ id, votes: [{ actorId: "kim" }] }])
    yield* approve(id, finance("lee", { note: "checked" }))
    withStatus("succeeded", yield* resume)
    expect(paid()).toEqual([1_200_000])
    expect((yield* Audit.record(key)).calls[0]?.approvals).toMatchObject([
      { votes: [{ actorId: "kim" }, { actorId: "lee", note: "checked" }], answer: { actorId: "lee" } }
    ])
  }).pipe(refunding(1_200_000), inMemory())
)

it.effect("racing voters recount, and exactly a quorum is taken", () =>
  Effect.gen(function* () {
    const { id } = yield* started()
    const [refused] = yield* Effect.partition(["a", "b", "c", "d"], (who) => approve(id, finance(who)), {
      concurrency: 4
    })
    expect(refused).toMatchObject([{ reason: "already_decided" }, { reason: "already_decided" }])
    expect((yield* kinds()).filter((kind) => /voted|approval.decided/.test(kind))).toEqual([
      "approval.voted",
      "approval.voted",
      "approval.decided"
    ])
  }).pipe(refunding(1_200_000), inMemory())
)

it.effect("one rejection is final, and its note does not reach the model", () =>
  Effect.gen(function* () {
    const { id, resume } = yield* started()
    yield* approve(id, finance("kim"))
    yield* approve(id, finance("kim", { verdict: "reject", reason: "not covered", note: "suspected fraud" }))
    expect(yield* Effect.flip(approve(id, finance("lee")))).toMatchObject({ reason: "already_decided" })
    expect(yield* resume).toMatchObject({ output: 'denied:"rejected by kim: not covered"' })
  }).pipe(refunding(1_200_000), inMemory())
)

it.effect("an edit is what runs, the model is told, and the record keeps both", () =>
  Effect.gen(function* () {
    const { id, resume, paid } = yield* started()
    for (const _ of [1, 2]) yield* approve(id, finance("kim", edit(700)))
    expect(yield* resume).toMatchObject({
      output: expect.stringMatching(/changed the input.*"cents":700.*"refunded":700/)
    })
    expect(paid()).toEqual([700])
    expect((yield* Audit.record(key)).calls).toMatchObject([
      {
        proposed: { cents: 900 },
        input: { cents: 700 },
        approvals: [{ edit: { actorId: "kim" } }],
        result: { output: { refunded: 700 } }
      }
    ])
    expect(JSON.stringify((yield* Harness.inspect(key)).transcript)).toContain("changed the input")
  }).pipe(refunding(900), inMemory())
)

it.effect("an edit of a field that is not editable is refused and recorded", () =>
  Effect.gen(function* () {
    const { id, resume } = yield* started()
    for (const input of [
      edit(900, "7"),
      { input: { cents: 900 } },
      { input: { ...(edit(900).input as object), to: "me" } },
      { input: null }
    ])
      expect(yield* Effect.flip(approve(id, finance("kim", input)))).toMatchObject({ reason: "not_editable" })
    paused(yield* resume)
    expect((yield* Audit.record(key)).calls[0]?.refusals).toMatchObject([{ reason: "not_editable" }])
  }).pipe(refunding(900), inMemory())
)

it.effect("an edit that needs a higher role asks again, and one that policy denies is denied", () =>
  Effect.gen(function* () {
    const { id, resume, paid } = yield* started()
    yield* approve(id, finance("kim", edit(3_000_000)))
    const again = paused(yield* resume)
    expect(again.pending).toMatchObject([
      { input: { cents: 3_000_000 }, terms: { roles: ["cfo"] }, edit: { actorId: "kim", proposed: { cents: 900 } } }
    ])
    yield* approve(again.pendingId, { actorId: "cal", roles: ["cfo"], ...edit(9_000_000) })
    expect([yield* resume, paid()]).toMatchObject([{ output: expect.stringMatching(/^denied.*too much/) }, []])
  }).pipe(refunding(900), inMemory())
)

it.effect("an edit makes earlier votes lapse, and is its author's own", () =>
  Effect.gen(function* () {
    const { id, resume, paid } = yield* started()
    yield* approve(id, finance("kim"))
    yield* approve(id, finance("lee", edit(1_500_000)))
    const again = paused(yield* resume)
    expect(again.pending).toMatchObject([{ votes: [{ actorId: "lee" }] }])
    yield* approve(again.pendingId, finance("lee"))
    expect(yield* pending).toHaveLength(1)
    yield* approve(again.pendingId, finance("kim"))
    withStatus("succeeded", yield* resume)
    expect(paid()).toEqual([1_500_000])
  }).pipe(refunding(1_200_000), inMemory())
)

it.effect("an edit that does not fit the schema asks about the proposal again", () =>
  Effect.gen(function* () {
    const { id, resume, paid } = yield* started()
    yield* approve(id, finance("kim", edit(7.5)))
    const again = paused(yield* resume)
    expect(again.pending).toMatchObject([
      { input: { cents: 900 }, edit: undefined, reason: expect.stringContaining("edit by kim") }
    ])
    yield* approve(again.pendingId, finance("kim"))
    expect([yield* resume, paid()]).toMatchObject([{ output: 'completed:{"refunded":900}' }, [900]])
  }).pipe(refunding(900), inMemory())
)

it.effect("escalation needs no sweeper, and a resume announces it once", () =>
  Effect.gen(function* () {
    const { id, resume, paid } = yield* started()
    const byCfo = approve(id, { actorId: "cal", roles: ["cfo"] })
    yield* TestClock.adjust(4 * 3_600_000 - 1)
    expect(yield* Effect.flip(byCfo)).toMatchObject({ reason: "missing_role" })
    yield* TestClock.adjust(1)
    for (const _ of [1, 2]) paused(yield* resume)
    expect((yield* kinds()).filter((kind) => kind === "approval.escalated")).toHaveLength(1)
    yield* byCfo
    expect([yield* resume, paid()]).toMatchObject([{ status: "succeeded" }, [900]])
  }).pipe(refunding(900), inMemory())
)

it.effect("an escalated approval pays although nothing has looked at the run since it paused", () =>
  Effect.gen(function* () {
    const { id, resume, paid } = yield* started()
    yield* TestClock.adjust("5 hours")
    yield* approve(id, { actorId: "cal", roles: ["cfo"] })
    expect([yield* resume, paid()]).toMatchObject([{ status: "succeeded" }, [900]])
  }).pipe(refunding(900), inMemory())
)

it.effect("one person cannot have a write that took two made again, nor edit it", () =>
  Effect.gen(function* () {
    const { id, resume, paid } = yield* started({
      afterPaying: (attempt) => (attempt === 1 ? Effect.fail("timeout") : Effect.void)
    })
    for (const who of ["kim", "lee"]) yield* approve(id, finance(who))
    const doubt = paused(yield* resume)
    yield* tryAgain(doubt.pendingId)
    const again = paused(yield* resume)
    expect([again.pending, paid().length]).toMatchObject([[{ kind: "approval", votes: [{ actorId: "kim" }] }], 1])
    expect(yield* Effect.flip(approve(again.pendingId, finance("lee", edit(1_300_000))))).toMatchObject({
      reason: "not_editable"
    })
    yield* approve(again.pendingId, finance("lee"))
    expect([yield* resume, paid().length]).toMatchObject([{ status: "succeeded" }, 2])
  }).pipe(refunding(1_200_000), inMemory())
)

it.effect("time spent waiting for one role does not escalate an edit past another", () =>
  Effect.gen(function* () {
    const rule: DeskOptions["rule"] = ({ input: { cents } }) =>
      cents > 1_000
        ? Policy.ask({ reason: "large", roles: ["cfo"], escalate: [{ after: "4 hours", roles: ["finance"] }] })
        : Policy.ask({ reason: "small", roles: ["finance"], editable })
    const { id, resume, paid } = yield* started({ rule })
    yield* TestClock.adjust("5 hours")
    yield* approve(id, finance("kim", edit(3_000_000)))
    const again = paused(yield* resume)
    expect([again.pending, paid()]).toMatchObject([[{ terms: { roles: ["cfo"] } }], []])
    yield* TestClock.adjust("4 hours")
    yield* approve(again.pendingId, finance("kim"))
    expect([yield* resume, paid()]).toMatchObject([{ status: "succeeded" }, [3_000_000]])
  }).pipe(refunding(900), inMemory())
)

it.effect("someone to whom an ask has escalated can edit it", () =>
  Effect.gen(function* () {
    const { id, resume, paid } = yield* started()
    yield* TestClock.adjust("5 hours")
    yield* approve(id, { actorId: "cal", roles: ["cfo"], ...edit(700) })
    expect([yield* resume, paid()]).toMatchObject([{ status: "succeeded" }, [700]])
  }).pipe(refunding(900), inMemory())
)

it.effect("another attempt at an edit needs the role that the edit needed", () =>
  Effect.gen(function* () {
    const { id, resume, paid } = yield* started({ afterPaying: () => Effect.fail("timeout") })
    yield* approve(id, { actorId: "cal", roles: ["finance", "cfo"], ...edit(3_000_000) })
    yield* tryAgain(paused(yield* resume).pendingId)
    expect([paused(yield* resume).pending, paid()]).toMatchObject([
      [{ kind: "approval", terms: { roles: ["cfo"] } }],
      [3_000_000]
    ])
  }).pipe(refunding(900), inMemory())
)

it.effect("an attempted call cannot be edited when it is asked about again on its old terms", () =>
  Effect.gen(function* () {
    const { id, resume } = yield* started({ afterPaying: () => Effect.fail("timeout") })
    yield* approve(id, finance("kim"))
    const doubt = paused(yield* resume)
    yield* tryAgain(doubt.pendingId)
    const changed = makeDesk().agent({ rule: Policy.allow, description: "Pays back" })
    const { pendingId } = paused(yield* Harness.resume(changed, doubt.resume))
    expect(yield* Effect.flip(approve(pendingId, finance("kim", edit(5_000))))).toMatchObject({
      reason: "not_editable"
    })
  }).pipe(refunding(900), inMemory())
)

it.effect("an edit into a write that the run before has made asks again, and says so", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const rule: DeskOptions["rule"] = ({ input }) =>
      input.cents === 100 ? Policy.allow : Policy.ask({ reason: "money", editable })
    const agent = desk.agent({ rule })
    withStatus("limited", yield* Harness.run(agent, { ...request, budget: { maxSteps: 1 } }))
    const ask = paused(yield* Harness.retry(agent, { ...key, ...sam, budget: { maxSteps: 9 } }))
    yield* approve(ask.pendingId, { runId: ask.runId, ...edit(100) })
    const again = paused(yield* Harness.resume(agent, ask.resume))
    expect([again.pending, desk.paid.length]).toMatchObject([[{ reason: expect.stringContaining("before") }], 1])
    yield* approve(again.pendingId, { runId: ask.runId })
    withStatus("succeeded", yield* Harness.resume(agent, again.resume))
  }).pipe(Effect.provide(FakeProvider.layer([{ calls: [refund(100)] }, { calls: [refund(900)] }, "done"])), inMemory())
)

it.effect.each(["waits", "is uncertain"])("a successor keeps the edit of a call that %s", (state) =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const agent = desk.agent({ rule: tiered, afterPaying: () => (state === "waits" ? Effect.void : Effect.fail("?")) })
    let pause = paused(yield* Harness.run(agent, request))
    yield* approve(pause.pendingId, finance("kim", edit(700)))
    if (state === "is uncertain") {
      pause = paused(yield* Harness.resume(agent, pause.resume))
      yield* tryAgain(pause.pendingId)
    }
    withStatus("failed", yield* Effect.provide(Harness.resume(agent, pause.resume), FakeProvider.layerEvents([])))

    const { pending, pendingId, runId, resume } = paused(yield* Harness.retry(agent, { ...key, ...sam }))
    expect(pending).toMatchObject([{ input: { cents: 700 } }])
    const answer = { ...key, runId, pendingId, actorId: "lee", roles: ["finance"] }
    yield* state === "waits" ? approve(pendingId, answer) : Harness.settle({ ...answer, resolution: "done" })
    expect([yield* Harness.resume(agent, resume), desk.paid]).toMatchObject([
      { output: expect.stringMatching(/changed the input.*"cents":700/) },
      [{ cents: 700 }]
    ])
  }).pipe(refunding(900), inMemory())
)

it.effect("the requester is none of the quorum", () =>
  Effect.gen(function* () {
    const { id } = yield* started()
    expect(yield* Effect.flip(approve(id, finance(sam.actorId)))).toMatchObject({ reason: "self_approval" })
  }).pipe(refunding(1_200_000), inMemory())
)

it("an editable path walks through lists, and allows nothing beside it", () => {
  const asked = { to: "a", lines: [{ account: "x", cents: 1 }] }
  const allows = (edited: object) => isAllowedEdit(asked, edited as never, ["lines.cents"])
  expect(allows({ to: "a", lines: [{ account: "x", cents: 2 }] })).toBe(true)
  expect(allows({ to: "a", lines: [{ account: "y", cents: 1 }] })).toBe(false)
  expect(allows({ to: "a", lines: [...asked.lines, ...asked.lines] })).toBe(false)
})

it.each([
  { approvers: 0 },
  { approvers: 1.5 },
  { editable: "cents" },
  { escalate: [{ after: "soon", roles: ["cfo"] }] }
])("%j is refused as terms", (terms) =>
  expect(() => Policy.ask({ reason: "", ...terms } as never)).toThrow(Object.keys(terms)[0])
)

/** Its schema converts an amount at whatever the rate is then. */
const makeExchange = (rate: () => number, describe = (cents: number) => `Pay ${cents}`) => {
  const seen: Array<string> = []
  const converted = Schema.transform(Schema.Int, Schema.Struct({ given: Schema.Int, cents: Schema.Int }), {
    decode: (given) => ({ given, cents: given * rate() }),
    encode: ({ given }) => given
  })
  const pay = Tool.make("refund", {
    description: "",
    input: Schema.Struct({ cents: converted }),
    effect: "write",
    describe: (input) => describe(input.cents.cents),
    run: async (input) => seen.push(`ran ${input.cents.cents}`)
  })
  const agent = (decision: Policy.Decision = Policy.ask("money")) =>
    Agent.make("desk", {
      instructions: "",
      tools: [pay],
      policy: {
        refund: ({ input }) =>
          Effect.as(
            Effect.sync(() => seen.push(`judged ${input.cents.cents}`)),
            decision
          )
      }
    })
  return { seen, agent }
}

it.effect("a call asks again where its schema now gives another value than the approver was told of", () =>
  Effect.gen(function* () {
    let rate = 2
    const { agent, seen } = makeExchange(() => rate)
    const first = paused(yield* Harness.run(agent(), request))
    yield* approve(first.pendingId)
    rate = 3
    const second = paused(yield* Harness.resume(agent(), first.resume))
    expect([first.pending, second.pending]).toMatchObject([
      [{ summary: "Pay 200" }],
      [{ summary: "Pay 300", reason: expect.stringMatching(/^money; .*schema.*another value.*"Pay 200"/) }]
    ])
    yield* approve(second.pendingId)
    withStatus("succeeded", yield* Harness.resume(agent(), second.resume))
    expect(seen.filter((line) => line.startsWith("ran"))).toEqual(["ran 300"])
  }).pipe(refunding(100), inMemory())
)

it.effect.each([
  [
    "only the summary's words",
    (next: () => number) =>
      makeExchange(
        () => 2,
        (cents) => `${cents}, as of ${next()}`
      )
  ],
  ["only what the summary does not show", (next: () => number) => makeExchange(next, () => "Pay")]
] as const)("an approval stands where %s can change", ([, make]) =>
  Effect.gen(function* () {
    let count = 0
    const { agent } = make(() => ++count)
    const pause = paused(yield* Harness.run(agent(), request))
    yield* approve(pause.pendingId)
    expect(yield* Harness.resume(agent(), pause.resume)).toMatchObject({ status: "succeeded" })
  }).pipe(refunding(100), inMemory())
)

it.effect("the rule and the summary get the value that runs, where the schema gives another each time", () =>
  Effect.gen(function* () {
    let rate = 0
    const { agent, seen } = makeExchange(() => ++rate)
    yield* Harness.run(agent(Policy.allow), request)
    expect([...seen, (yield* Audit.record(key)).calls[0]?.summary]).toEqual(["judged 100", "ran 100", "Pay 100"])
  }).pipe(refunding(100), inMemory())
)

class Account {
  readonly ledger = { accounts: [this] }
  constructor(readonly cents: number) {}
}

it.effect("a date, a default and a class instance with a cycle are described, and asked about once", () =>
  Effect.gen(function* () {
    let time = 0
    const input = Schema.Struct({
      cents: Schema.transform(Schema.Int, Schema.instanceOf(Account), {
        decode: (cents) => new Account(cents),
        encode: ({ cents }) => cents
      }),
      at: Schema.optionalWith(Schema.Date, { default: () => new Date(++time) })
    })
    const describe = ({ cents, at }: typeof input.Type) => `Pay ${cents.cents} at ${at.getTime()}`
    const pay = Tool.make("refund", { description: "", input, effect: "write", describe, run: async () => "paid" })
    const agent = Agent.make("desk", { instructions: "", tools: [pay] })
    const pause = paused(yield* Harness.run(agent, request))
    expect(pause.pending).toMatchObject([{ summary: "Pay 100 at 1" }])
    yield* approve(pause.pendingId)
    withStatus("succeeded", yield* Harness.resume(agent, pause.resume))
  }).pipe(refunding(100), inMemory())
)

it.effect("an approval stands where describe has been removed", () =>
  Effect.gen(function* () {
    const agent = (describe?: () => string) =>
      Agent.make("desk", {
        instructions: "",
        tools: [
          Tool.make("refund", {
            description: "",
            input: RefundInput,
            effect: "write",
            describe,
            run: async () => "paid"
          })
        ]
      })
    const pause = paused(
      yield* Harness.run(
        agent(() => "Pay"),
        request
      )
    )
    yield* approve(pause.pendingId)
    withStatus("succeeded", yield* Harness.resume(agent(), pause.resume))
  }).pipe(refunding(100), inMemory())
)
