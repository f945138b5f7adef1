import { expect, it } from "@effect/vitest"
import { Effect, type Layer, TestClock } from "effect"
import { Audit, Harness, Policy, RunStore } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { approve, calling, inbox, key, makeDesk, paused, refund, request, withStatus } from "./desk.js"

const ops = { ...key, actorId: "ops" }
const timingOut = { afterPaying: () => Effect.fail("gateway timeout") }

/** What must stay on record about money, on any store. */
export const onRecord = (store: Layer.Layer<RunStore.RunStore, unknown>) => {
  const onStore = <A, E, R>(test: Effect.Effect<A, E, R>) =>
    test.pipe(Effect.provide(Harness.layer), Effect.provide(store))

  it.effect.each(["done", "failed"] as const)(
    "an ended run's uncertain write waits in the inbox until someone says %s",
    (resolution) =>
      Effect.gen(function* () {
        const agent = makeDesk().agent(timingOut)
        const { pendingId } = paused(yield* Harness.run(agent, { ...request, sessionId: "s" }))
        yield* Harness.cancel(ops)
        yield* Harness.awaitDecisions(key)
        yield* TestClock.adjust("1 day")
        expect([yield* inbox, yield* Audit.prune({ tenantId: "acme", olderThan: "1 hour" })]).toEqual([["r1"], 0])
        expect(yield* Effect.flip(Harness.settle({ ...ops, pendingId, resolution: "retry" }))).toMatchObject({
          reason: "run_ended"
        })

        for (const _ of [1, 2]) yield* Harness.settle({ ...ops, pendingId, resolution })
        const status = resolution === "done" ? "completed" : "failed"
        expect(yield* inbox).toEqual([])
        expect(yield* Audit.record(key)).toMatchObject({
          status: "cancelled",
          calls: [{ result: { status }, settlements: [{ resolution }] }]
        })
        const next = Harness.run(agent, { ...request, runId: "r2", sessionId: "s" })
        const telling = FakeProvider.layer(({ prompt }) => JSON.stringify(prompt))
        expect(withStatus("succeeded", yield* Effect.provide(next, telling)).output).toContain(`"status":"${status}"`)
        yield* TestClock.adjust("1 day")
        expect(yield* Audit.prune({ tenantId: "acme", olderThan: "1 hour" })).toBe(2)
      }).pipe(Effect.provide(calling(refund(1))), onStore)
  )

  it.effect("a write that a run left in doubt and moved on from can be settled after it has succeeded", () =>
    Effect.gen(function* () {
      const desk = makeDesk()
      const pause = paused(yield* Harness.run(desk.agent(timingOut), request))
      yield* Harness.settle({ ...ops, pendingId: pause.pendingId, resolution: "retry" })
      const outcome = yield* Harness.resume(desk.agent({ rule: Policy.deny("closed") }), pause.resume)
      expect([outcome.status, yield* inbox]).toEqual(["succeeded", ["r1"]])
      yield* Harness.settle({ ...ops, pendingId: outcome.uncertain[0]?.id ?? "", resolution: "done" })
      expect([(yield* Harness.inspect(key)).outcome?.uncertain, yield* inbox]).toEqual([[], []])
      expect((yield* Audit.record(key)).calls[0]?.result?.status).toBe("completed")
    }).pipe(Effect.provide(calling(refund(1))), onStore)
  )

  it.effect("a refused decision is recorded once for each actor and reason, and changes nothing else", () =>
    Effect.gen(function* () {
      const agent = makeDesk().agent({ rule: Policy.ask({ reason: "money", roles: ["finance"] }) })
      const pause = paused(yield* Harness.run(agent, request))
      for (const actorId of ["sam", "joe", "sam", "joe"]) yield* Effect.flip(approve(pause.pendingId, { actorId }))
      yield* approve(pause.pendingId, { roles: ["finance"] })
      yield* approve(pause.pendingId, { roles: ["finance"] })
      yield* Effect.flip(approve(pause.pendingId, { actorId: "joe", verdict: "reject" }))
      expect(yield* Harness.resume(agent, pause.resume)).toMatchObject({ output: "completed" })
      expect((yield* Audit.record(key)).calls[0]?.refusals).toMatchObject([
        { actorId: "sam", answer: "approve", reason: "self_approval" },
        { actorId: "joe", answer: "approve", reason: "missing_role" },
        { actorId: "joe", answer: "reject", reason: "already_decided" }
      ])
    }).pipe(Effect.provide(calling(refund(1))), onStore)
  )

  it.effect("after a restore, a call keeps its key only if it is the same call", () =>
    Effect.gen(function* () {
      const desk = makeDesk()
      const stored = yield* RunStore.RunStore
      const pause = paused(
        yield* Effect.provide(Harness.run(desk.agent(), request), FakeProvider.layer([{ deferred: 1 }]))
      )
      const backup = yield* stored.load(key)
      for (const orderId of ["A", "B", "A"]) {
        yield* Audit.removeTenant({ tenantId: "acme", includeOpen: true })
        if (backup) yield* stored.append({ ...backup, expected: 0 })
        const output = [{ type: "tool-call", id: "a", ...refund(1, orderId) }] as const
        yield* Harness.settle({ ...ops, pendingId: pause.pendingId, candidate: { output } })
        yield* Harness.resume(desk.agent(), pause.resume)
      }
      const [first, other, again] = desk.paid.map(({ idempotencyKey }) => idempotencyKey)
      expect([desk.paid.length, first === other, first === again]).toEqual([3, false, true])
    }).pipe(Effect.provide(calling(refund(1))), onStore)
  )
}
