import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Option, Schema, TestClock, type Utils } from "effect"
import { Agent, Harness, Policy, type Provider, Tool } from "effect-harness"
import { approve, calling, inMemory, key, kinds, makeDesk, paused, refund, request } from "./desk.js"

type Steps = Generator<
  Utils.YieldWrap<Effect.Effect<unknown, unknown, Harness.Harness | Provider.Provider>>,
  void,
  never
>

const test = (name: string, body: (desk: ReturnType<typeof makeDesk>) => Steps) =>
  it.effect(name, () => Effect.gen(() => body(makeDesk())).pipe(Effect.provide(calling(refund(25_000))), inMemory()))

test("deciding only records, and resuming pays once", function* (desk) {
  const pause = paused(yield* Harness.run(desk.agent(), request))
  expect(pause.pending).toMatchObject([{ tool: "refund", input: { cents: 25_000 }, reason: "over $100" }])
  expect((yield* Harness.inbox({ tenantId: "acme" })).runs).toMatchObject([{ runId: "r1", pendingCount: 1 }])
  yield* approve(pause.pendingId)
  expect([desk.paid, (yield* Harness.inbox({ tenantId: "acme" })).runs]).toEqual([[], []])
  expect(yield* Harness.resume(desk.agent(), pause.resume)).toMatchObject({ output: "completed" })
  expect(desk.paid).toMatchObject([{ cents: 25_000, approvedBy: "kim" }])
})

test("the requester cannot approve, but can withdraw", function* (desk) {
  const { pendingId, resume } = paused(yield* Harness.run(desk.agent(), request))
  expect(yield* Effect.flip(approve(pendingId, { actorId: "sam" }))).toMatchObject({ reason: "self_approval" })
  yield* approve(pendingId, { actorId: "sam", verdict: "reject" })
  expect(yield* Harness.resume(desk.agent(), resume)).toMatchObject({ output: "denied" })
})

test("a rule can allow self-approval and name roles", function* (desk) {
  const rule = Policy.ask({ reason: "large", roles: ["finance"], allowSelfApproval: true })
  const { pendingId } = paused(yield* Harness.run(desk.agent({ rule }), request))
  for (const verdict of ["approve", "reject"] as const) {
    expect(yield* Effect.flip(approve(pendingId, { verdict, roles: ["sales"] }))).toMatchObject({
      reason: "missing_role"
    })
  }
  yield* approve(pendingId, { actorId: "sam", roles: ["finance"] })
  expect((yield* Harness.inspect(key)).pending).toEqual([])
})

test("an approval does not fit another run with the very same call", function* (desk) {
  const first = paused(yield* Harness.run(desk.agent(), request))
  yield* Harness.run(desk.agent(), { ...request, runId: "r2" })
  expect(yield* Effect.flip(approve(first.pendingId, { runId: "r2" }))).toMatchObject({ _tag: "PendingNotFound" })
})

test("of many decisions at once the first wins", function* (desk) {
  const { pendingId } = paused(yield* Harness.run(desk.agent(), request))
  const decisions = Array.from({ length: 8 }, (_, n) =>
    approve(pendingId, { actorId: `person-${n}`, verdict: n % 2 ? "approve" : "reject" })
  )
  const [refused, accepted] = yield* Effect.partition(decisions, (decision) => decision, { concurrency: "unbounded" })
  expect(accepted).toHaveLength(1)
  expect(refused).toMatchObject(Array(7).fill({ reason: "already_decided" }))
})

test("a rejection is final, even once policy would allow the call", function* (desk) {
  const { pendingId, resume } = paused(yield* Harness.run(desk.agent(), request))
  yield* approve(pendingId, { verdict: "reject", reason: "fraud" })
  expect(yield* Effect.flip(approve(pendingId))).toMatchObject({ reason: "already_decided" })
  expect(yield* Harness.resume(desk.agent({ rule: Policy.allow }), resume)).toMatchObject({ output: "denied" })
  expect(JSON.stringify((yield* Harness.inspect(key)).transcript)).toContain("rejected by kim: fraud")
  expect(desk.paid).toEqual([])
})

test("a later policy never un-asks a pending call", function* (desk) {
  const pause = paused(yield* Harness.run(desk.agent(), request))
  expect(paused(yield* Harness.resume(desk.agent({ rule: Policy.allow }), pause.resume)).pending).toEqual(pause.pending)
  expect(desk.paid).toEqual([])
})

test("a later policy can deny an approved call", function* (desk) {
  const { pendingId, resume } = paused(yield* Harness.run(desk.agent(), request))
  yield* approve(pendingId)
  expect(yield* Harness.resume(desk.agent({ rule: Policy.deny("frozen") }), resume)).toMatchObject({ output: "denied" })
  expect(desk.paid).toEqual([])
})

test("a changed tool voids its approval and asks again, whatever policy says", function* (desk) {
  const first = paused(yield* Harness.run(desk.agent(), request))
  yield* approve(first.pendingId)
  const changed = desk.agent({ description: "Refund in euros", rule: Policy.allow })
  const second = paused(yield* Harness.resume(changed, first.resume))
  expect(second.pendingId).not.toBe(first.pendingId)
  expect(yield* kinds()).toContain("approval.voided")
  expect(desk.paid).toEqual([])
  yield* approve(second.pendingId)
  expect(yield* Harness.resume(changed, second.resume)).toMatchObject({ output: "completed" })
})

test("a missing tool voids its approval, and another agent is a mismatch", function* (desk) {
  const { pendingId, resume } = paused(yield* Harness.run(desk.agent(), request))
  yield* approve(pendingId)
  expect(yield* Effect.flip(Harness.resume(desk.agent({ name: "other" }), resume))).toMatchObject({
    _tag: "AgentMismatch"
  })
  expect(yield* Harness.resume(Agent.make("desk", { instructions: "" }), resume)).toMatchObject({ output: "failed" })
  expect(yield* kinds()).toContain("approval.voided")
})

test("the approver sees the normalised input, and that is what runs", function* () {
  const ran: Array<unknown> = []
  let minted = 0
  const tool = Tool.make("refund", {
    description: "",
    input: Schema.Struct({ cents: Schema.Int, memo: Schema.optionalWith(Schema.Int, { default: () => ++minted }) }),
    effect: "write",
    run: (input) => Effect.sync(() => ran.push(input))
  })
  const agent = Agent.make("desk", { instructions: "", tools: [tool] })
  const pause = paused(yield* Harness.run(agent, request))
  yield* approve(pause.pendingId)
  yield* Harness.resume(agent, pause.resume)
  expect(ran).toHaveLength(1)
  expect(pause.pending[0]).toHaveProperty("input", ran[0])
})

test("an ended run takes no decision", function* (desk) {
  const { pendingId } = paused(yield* Harness.run(desk.agent(), request))
  yield* Harness.cancel(key)
  expect(yield* Effect.flip(approve(pendingId))).toMatchObject({ reason: "run_ended" })
})

test("awaitDecisions wakes on the answer and not before", function* (desk) {
  const { pendingId } = paused(yield* Harness.run(desk.agent(), request))
  const waiting = yield* Effect.fork(Harness.awaitDecisions(key))
  yield* TestClock.adjust("30 days")
  expect(Option.isNone(yield* Fiber.poll(waiting))).toBe(true)
  yield* approve(pendingId)
  yield* Fiber.join(waiting)
})

test("awaitDecisions wakes when the ask expires", function* (desk) {
  const agent = desk.agent({ rule: Policy.ask({ reason: "large", expiresIn: "1 hour" }) })
  const { resume } = paused(yield* Harness.run(agent, request))
  const waiting = yield* Effect.fork(Harness.awaitDecisions(resume))
  yield* TestClock.adjust("1 hour")
  yield* Fiber.join(waiting)
  expect(yield* Harness.resume(agent, resume)).toMatchObject({ output: "denied" })
})
