import { expect, it } from "@effect/vitest"
import { Effect, Layer, TestClock } from "effect"
import { type Agent, Audit, Harness, Policy } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import {
  approve,
  calling,
  elapsing,
  inbox,
  inMemory,
  journal,
  key,
  lookup,
  makeDesk,
  makeHold,
  paused,
  refund,
  request,
  through,
  withStatus
} from "./desk.js"

const again = { ...key, actorId: "ops" }
const outage = { error: "server" } as const
const on = (...script: Array<unknown>) => Effect.provide(FakeProvider.layer(script as never))
const statuses = ({ results }: { results: ReadonlyArray<{ status: string }> }) =>
  results.map(({ status }) => status).join()

it.effect(
  "the vendor fails for ten minutes after a refund, and two racing retries finish the run with one payment",
  () =>
    Effect.gen(function* () {
      const desk = makeDesk()
      let isDown = true
      const vendor = Effect.provide(
        FakeProvider.layer((asked) => (asked.turn === 0 ? { calls: [refund(1)] } : isDown ? outage : statuses(asked)))
      )
      const failed = withStatus("failed", yield* vendor(Harness.run(desk.agent(), request)))
      yield* TestClock.adjust("5 minutes")
      const early = withStatus("failed", yield* vendor(Harness.retry(desk.agent(), again)))
      yield* TestClock.adjust("5 minutes")
      isDown = false
      const slowly = through((store) => ({
        append: (append) => Effect.zipRight(Effect.yieldNow(), store.append(append))
      }))
      const retry = vendor(Effect.merge(slowly(Harness.retry(desk.agent(), { ...again, runId: early.runId }))))
      const answers = yield* Effect.all([retry, retry], { concurrency: 2 })
      expect(answers.map((answer) => ("status" in answer ? answer.status : answer._tag)).sort()).toEqual([
        "RunBusy",
        "succeeded"
      ])
      expect(yield* retry).toMatchObject({ output: "completed", usage: { steps: 1, toolCalls: 0 } })
      expect([desk.paid.length, (yield* Harness.list({ tenantId: "acme" })).runs.length]).toEqual([1, 3])
      expect(yield* Audit.record({ ...key, runId: early.runId })).toMatchObject({
        continues: { runId: "r1", head: failed.head },
        requester: { actorId: "sam" },
        interventions: [{ action: "retried", actorId: "ops" }]
      })
      expect((yield* Harness.inspect(key)).outcome).toEqual(failed)
    }).pipe(inMemory())
)

it.effect(
  "a limited run goes on under a new budget, with the results that it had and the calls that it had not run",
  () =>
    Effect.gen(function* () {
      const desk = makeDesk()
      withStatus("limited", yield* Harness.run(desk.agent(), { ...request, budget: { maxToolCalls: 2 } }))
      const outcome = yield* Harness.retry(desk.agent(), { ...again, budget: { maxToolCalls: 5 } })
      expect(outcome).toMatchObject({ output: "completed,completed,completed,completed", usage: { toolCalls: 2 } })
      expect(desk.order).toEqual(["lookup 1042", "refund 1", "refund 2", "refund 3"])
      expect(new Set(desk.paid.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(3)
    }).pipe(Effect.provide(calling(lookup(), refund(1), refund(2), refund(3))), inMemory())
)

it.effect.each([
  ["done", 1],
  ["retry", 2]
] as const)(
  "an uncertain write waits in the successor alone, before any model call, for someone to say %s",
  ([resolution, payments]) =>
    Effect.gen(function* () {
      const desk = makeDesk()
      const hanging = desk.agent({ budget: { maxDuration: 1_000 }, afterPaying: () => Effect.never })
      const [lost] = withStatus("limited", yield* elapsing(6_000)(Harness.run(hanging, request))).uncertain
      const pause = paused(yield* Harness.retry(desk.agent(), again))
      expect(pause).toMatchObject({
        usage: { steps: 0 },
        pending: [{ kind: "uncertain_effect", idempotencyKey: lost?.idempotencyKey }]
      })
      expect(yield* inbox).toEqual([pause.runId])
      const late = yield* Effect.flip(Harness.settle({ ...again, pendingId: lost?.id ?? "", resolution: "failed" }))
      expect(late.message).toContain(pause.runId)
      yield* Harness.settle({ ...again, runId: pause.runId, pendingId: pause.pendingId, resolution })
      expect(yield* Harness.resume(desk.agent(), pause.resume)).toMatchObject({ output: "completed" })
      expect(desk.paid.map(({ idempotencyKey }) => idempotencyKey)).toEqual(Array(payments).fill(lost?.idempotencyKey))
    }).pipe(Effect.provide(calling(refund(1))), inMemory())
)

it.effect("a write that the run had moved on from in doubt is pending in the successor too", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const provider = on({ calls: [refund(1)] }, outage)
    const pause = paused(yield* provider(Harness.run(desk.agent({ afterPaying: () => Effect.fail("502") }), request)))
    yield* Harness.settle({ ...again, pendingId: pause.pendingId, resolution: "retry" })
    withStatus("failed", yield* provider(Harness.resume(desk.agent({ rule: Policy.deny("closed") }), pause.resume)))
    const next = paused(yield* provider(Harness.retry(desk.agent(), again)))
    yield* Harness.settle({ ...again, runId: next.runId, pendingId: next.pendingId, resolution: "done" })
    expect(yield* on("", "Done")(Harness.resume(desk.agent(), next.resume))).toMatchObject({
      output: "Done",
      uncertain: []
    })
  }).pipe(inMemory())
)

it.effect("an approval is asked again on its old terms, even where policy would now allow the call", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const asking = desk.agent({
      rule: ({ input }) => (input.cents > 1 ? Policy.ask({ reason: "large", roles: ["cfo"] }) : Policy.allow)
    })
    const pause = paused(yield* Harness.run(asking, { ...request, budget: { maxToolCalls: 1 } }))
    for (const { id } of pause.pending) yield* approve(id, { roles: ["cfo"] })
    withStatus("limited", yield* Harness.resume(asking, pause.resume))
    const next = paused(yield* Harness.retry(desk.agent({ rule: Policy.allow }), again))
    expect([desk.order, next.pending]).toMatchObject([
      ["refund 2"],
      [{ input: { cents: 3 }, terms: { roles: ["cfo"] } }]
    ])
  }).pipe(Effect.provide(calling(refund(2), refund(3))), inMemory())
)

it.effect("a finished write that the model proposes anew asks a person, also two successors later", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    yield* on({ calls: [refund(1)] }, outage)(Harness.run(desk.agent(), request))
    const { runId } = yield* on("", outage)(Harness.retry(desk.agent(), again))
    const pause = paused(
      yield* on("", { calls: [refund(2), refund(1)] })(Harness.retry(desk.agent(), { ...again, runId }))
    )
    expect([desk.order, pause.pending]).toMatchObject([
      ["refund 1", "refund 2"],
      [{ reason: expect.stringContaining("before") }]
    ])
  }).pipe(inMemory())
)

it.effect("a response that was cut off is asked for again", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    withStatus("failed", yield* on({ calls: [refund(1)], finishReason: "length" })(Harness.run(desk.agent(), request)))
    expect(yield* on("Done")(Harness.retry(desk.agent(), again))).toMatchObject({ output: "Done" })
    expect(desk.paid).toEqual([])
  }).pipe(inMemory())
)

it.effect(
  "only a failed or limited run goes on, in a session only the latest, and a deleted successor never again",
  () =>
    Effect.gen(function* () {
      const agent = makeDesk().agent()
      const refusal = (runId: string) => Effect.flip(on("Done")(Harness.retry(agent, { ...again, runId })))
      for (const runId of ["r1", "r2"])
        yield* on(outage, outage)(Harness.run(agent, { ...request, runId, sessionId: "s" }))
      expect(yield* refusal("r1")).toMatchObject({ _tag: "InvalidRequest", message: expect.stringContaining("latest") })
      const { runId } = withStatus("succeeded", yield* on("Done")(Harness.retry(agent, { ...again, runId: "r2" })))
      expect((yield* journal({ ...key, runId }))[0]?.data).toMatchObject({
        request: { sessionId: "s", actorId: "sam" }
      })
      expect(yield* refusal(runId)).toMatchObject({
        _tag: "InvalidRequest",
        message: expect.stringContaining("succeeded")
      })
      yield* Audit.removeRun({ ...key, runId })
      expect([yield* refusal("r2"), yield* refusal("r9")]).toMatchObject([
        { _tag: "RunConflict" },
        { _tag: "RunNotFound" }
      ])
    }).pipe(inMemory())
)

/** A limited run whose refund is uncertain. */
const inDoubt = (desk: ReturnType<typeof makeDesk>) => {
  const hanging = desk.agent({ budget: { maxDuration: 1_000 }, afterPaying: () => Effect.never })
  return Effect.map(
    elapsing(6_000)(Harness.run(hanging, request)),
    (outcome) => withStatus("limited", outcome).uncertain[0]?.id ?? ""
  )
}

/** Starts a retry, and does something while its agent's services are being built. */
const duringSetup = <E, R>(agent: Agent.Agent, meanwhile: Effect.Effect<unknown, E, R>) =>
  Effect.gen(function* () {
    const hold = yield* makeHold
    const slow = { ...agent, provide: () => Layer.effectDiscard(hold.here()) }
    const retrying = yield* Effect.fork(Harness.retry(slow, { ...again, budget: {} }))
    yield* Effect.all([hold.reached, meanwhile, hold.release])
    return yield* retrying
  })

it.effect("a write that is settled while its successor is set up is not asked about again", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const settle = Harness.settle({ ...again, pendingId: yield* inDoubt(desk), resolution: "done" })
    expect(yield* duringSetup(desk.agent(), settle)).toMatchObject({ output: "completed" })
    expect([desk.order, yield* inbox]).toEqual([["refund 1"], []])
  }).pipe(Effect.provide(calling(refund(1))), inMemory())
)

it.effect("a turn that ends while a successor is set up keeps it from starting", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const turn = { ...request, sessionId: "s" }
    withStatus("limited", yield* Harness.run(desk.agent(), { ...turn, budget: { maxToolCalls: 0 } }))
    const paying = on("", { calls: [refund(1)] }, "Done")(Harness.run(desk.agent(), { ...turn, runId: "r2" }))
    const retry = duringSetup(desk.agent(), paying)
    expect([yield* Effect.merge(retry), desk.order]).toMatchObject([{ _tag: "InvalidRequest" }, ["refund 1"]])
  }).pipe(Effect.provide(calling(refund(1))), inMemory())
)

it.effect("a write leaves the old run's inbox entry before its successor does anything", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    yield* inDoubt(desk)
    const hold = yield* makeHold
    const agent = desk.agent({ reconciles: true, rule: () => Effect.as(hold.here(), Policy.allow) })
    yield* Effect.fork(Harness.retry(agent, again))
    yield* hold.reached
    expect(yield* inbox).not.toContain("r1")
  }).pipe(Effect.provide(calling(refund(1), refund(2))), inMemory())
)

it.effect("a call that was asked about keeps its terms where it also repeats a finished write", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const asking = desk.agent({ rule: Policy.ask({ reason: "large", roles: ["cfo"] }) })
    const pause = paused(yield* Harness.run(asking, { ...request, budget: { maxToolCalls: 1 } }))
    for (const { id } of pause.pending) yield* approve(id, { roles: ["cfo"] })
    withStatus("limited", yield* Harness.resume(asking, pause.resume))
    expect(paused(yield* Harness.retry(desk.agent({ rule: Policy.allow }), again)).pending).toMatchObject([
      { reason: expect.stringContaining("before"), terms: { roles: ["cfo"] } }
    ])
  }).pipe(Effect.provide(calling(refund(1), refund(1))), inMemory())
)

it.effect("a write that was closed as uncertain and settled late has that answer as its result", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const failing = desk.agent({ afterPaying: () => Effect.fail("502") })
    const pause = paused(yield* Harness.run(failing, { ...request, budget: { maxToolCalls: 1 } }))
    yield* Harness.settle({ ...again, pendingId: pause.pendingId, resolution: "retry" })
    const closed = desk.agent({ rule: ({ input }) => (input.cents === 1 ? Policy.deny("closed") : Policy.allow) })
    const [lost] = withStatus("limited", yield* Harness.resume(closed, pause.resume)).uncertain
    yield* Harness.settle({ ...again, pendingId: lost?.id ?? "", resolution: "done" })
    expect(yield* Harness.retry(closed, again)).toMatchObject({ output: "completed,completed" })
    expect(desk.order).toEqual(["refund 1", "refund 2"])
  }).pipe(Effect.provide(calling(refund(1), refund(2))), inMemory())
)
