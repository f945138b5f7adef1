import { expect, it } from "@effect/vitest"
import { Effect, Fiber, TestClock } from "effect"
import { Harness, StoreError, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import {
  approve,
  calling,
  elapsing,
  inMemory,
  journal,
  key,
  kinds,
  makeDesk,
  makeHold,
  paused,
  refund,
  request,
  sam,
  through,
  withStatus
} from "./desk.js"

const small = calling(refund(500))
const recovery = { ...key, actorId: "ops", force: true }
const settle = (pendingId: string, resolution: "done" | "failed" | "retry", actorId = "kim") =>
  Harness.settle({ ...key, actorId, pendingId, resolution })

/** The process loses its store just as it would record a result. */
const withoutResults = through((store) => ({
  append: (append) =>
    append.entries.some(({ body }) => body.includes('"tool.completed"'))
      ? Effect.fail(new StoreError({ operation: "append", message: "gone" }))
      : store.append(append)
}))

const losingTheResult = <A, E, R>(run: Effect.Effect<A, E, R>) => elapsing(30_000)(withoutResults(run))

it.effect("the start is durable before the write runs", () =>
  Effect.gen(function* () {
    const hold = yield* makeHold
    const run = yield* Effect.fork(Harness.run(makeDesk().agent({ afterPaying: hold.here }), request))
    yield* hold.reached
    expect((yield* kinds()).at(-1)).toBe("tool.started")
    yield* hold.release
    expect(yield* run).toMatchObject({ status: "succeeded" })
  }).pipe(Effect.provide(small), inMemory())
)

it.effect.each([
  ["done", "completed", 1],
  ["failed", "failed", 1],
  ["retry", "completed", 2]
] as const)("a write whose result was lost waits for a person, who says %s", ([resolution, output, payments]) =>
  Effect.gen(function* () {
    const desk = makeDesk()
    expect(yield* Effect.flip(losingTheResult(Harness.run(desk.agent(), request)))).toBeInstanceOf(StoreError)
    const pause = paused(yield* Harness.recover(desk.agent(), recovery))
    expect(pause.pending).toMatchObject([{ kind: "uncertain_effect", idempotencyKey: desk.paid[0]?.idempotencyKey }])
    expect(yield* Harness.resume(desk.agent(), pause.resume)).toMatchObject({ checkpointId: pause.checkpointId })
    expect(desk.paid).toHaveLength(1)
    yield* settle(pause.pendingId, resolution)
    expect(yield* Harness.resume(desk.agent(), pause.resume)).toMatchObject({ output })
    expect(desk.paid).toHaveLength(payments)
  }).pipe(Effect.provide(small), inMemory())
)

it.effect("reconcile finishes a write that did happen, with nobody asked", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    yield* Effect.flip(losingTheResult(Harness.run(desk.agent({ reconciles: true }), request)))
    expect(yield* Harness.recover(desk.agent({ reconciles: true }), recovery)).toMatchObject({ output: "completed" })
    expect(desk.paid).toHaveLength(1)
  }).pipe(Effect.provide(small), inMemory())
)

it.effect.each([
  ["idempotent", "idempotent", 2],
  ["read", "read", 2],
  ["idempotent", "write", 1],
  ["write", "idempotent", 1],
  ["write", "read", 1]
] as const)("a lost %s call, recovered as %s, has run %i time(s) under one key", ([before, after, runs]) =>
  Effect.gen(function* () {
    const desk = makeDesk()
    yield* Effect.flip(losingTheResult(Harness.run(desk.agent({ effect: before }), request)))
    const outcome = yield* Harness.recover(desk.agent({ effect: after }), recovery)
    expect(outcome.status).toBe(runs === 2 ? "succeeded" : "waiting_for_approval")
    expect(desk.paid).toHaveLength(runs)
    expect(new Set(desk.paid.map((entry) => entry.idempotencyKey)).size).toBe(1)
  }).pipe(Effect.provide(small), inMemory())
)

it.effect.each([
  ["fails", Effect.fail(new Error("502"))],
  ["dies", Effect.dieMessage("boom")],
  ["interrupts itself", Effect.interrupt],
  ["times out", Effect.never],
  ["times out and cannot be stopped", Effect.uninterruptible(Effect.never)]
] as const)("a write that %s is uncertain", ([, ending]) =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const run = Harness.run(desk.agent({ timeout: 1_000, afterPaying: () => ending }), request)
    expect(paused(yield* elapsing(1_000)(run)).pending).toMatchObject([{ kind: "uncertain_effect" }])
    expect(desk.paid).toHaveLength(1)
  }).pipe(Effect.provide(small), inMemory())
)

it.effect("Tool.Rejected is a plain failure, and so is any failure of a read", () =>
  Effect.gen(function* () {
    const rejecting = makeDesk().agent({ afterPaying: () => new Tool.Rejected("card closed") })
    expect(yield* Harness.run(rejecting, request)).toMatchObject({ output: "failed" })
    const reading = makeDesk().agent({ effect: "read", afterPaying: () => Effect.dieMessage("boom") })
    expect(yield* Harness.run(reading, { ...request, runId: "r2" })).toMatchObject({ output: "failed" })
  }).pipe(Effect.provide(small), inMemory())
)

it.effect("answering for an approved write takes an approver", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent({ afterPaying: () => Effect.fail("502") })
    const asked = paused(yield* Harness.run(agent, request))
    yield* approve(asked.pendingId)
    const { pendingId } = paused(yield* Harness.resume(agent, asked.resume))
    for (const resolution of ["done", "failed", "retry"] as const) {
      expect(yield* Effect.flip(settle(pendingId, resolution, "sam"))).toMatchObject({ reason: "self_approval" })
    }
    expect(yield* Effect.flip(approve(pendingId))).toMatchObject({ _tag: "InvalidRequest" })
  }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)

it.effect("of sixteen resumes at once, one pays", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const pause = paused(yield* Harness.run(desk.agent(), request))
    yield* approve(pause.pendingId)
    const slowly = through((store) => ({
      append: (append) => Effect.zipRight(Effect.yieldNow(), store.append(append))
    }))
    const resume = Effect.merge(slowly(Harness.resume(desk.agent(), pause.resume)))
    const answers = yield* Effect.all(
      Array.from({ length: 16 }, () => resume),
      { concurrency: "unbounded" }
    )
    expect(new Set(answers.map((answer) => ("status" in answer ? answer.status : answer._tag)))).toEqual(
      new Set(["succeeded", "RunBusy"])
    )
    expect(desk.paid).toHaveLength(1)
  }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)

it.effect("an owner that has not heard of a takeover starts nothing more", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const hold = yield* makeHold
    const deaf = through(() => ({ watch: () => Effect.void }))
    const stale = yield* Effect.fork(deaf(Harness.run(desk.agent({ afterPaying: hold.here }), request)))
    yield* hold.reached
    yield* Harness.recover(desk.agent({ reconciles: true }), recovery)
    yield* hold.release
    expect(yield* Effect.flip(Fiber.join(stale))).toMatchObject({ _tag: "OwnershipLost" })
    expect(desk.order).toEqual(["refund 1", "refund 2"])
  }).pipe(Effect.provide(calling(refund(1), refund(2))), inMemory())
)

it.effect("calls that share the model's id get keys of their own", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const call = { ...refund(1), id: "same" }
    const provider = FakeProvider.layer([{ calls: [call, call] }, { calls: [call] }, "Done"])
    for (const runId of ["r1", "r2"]) yield* Effect.provide(Harness.run(desk.agent(), { ...request, runId }), provider)
    expect(new Set(desk.paid.map((entry) => entry.idempotencyKey)).size).toBe(6)
  }).pipe(inMemory())
)

it.effect("a write that ends within its grace is recorded, although the run was cancelled", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const run = yield* Effect.fork(Harness.run(desk.agent({ afterPaying: () => Effect.sleep(2_000) }), request))
    yield* TestClock.adjust(1_000)
    expect(yield* Harness.cancel({ ...key, ...sam })).toEqual({ status: "cancelling", runId: "r1" })
    yield* TestClock.adjust(1_000)
    expect(withStatus("cancelled", yield* run).uncertain).toEqual([])
    expect((yield* journal()).at(-2)?.data).toMatchObject({ result: { status: "completed" } })
    expect(desk.order).toEqual(["refund 1"])
  }).pipe(Effect.provide(calling(refund(1), refund(2))), inMemory())
)

it.effect("a limited run lists the write that outlasted its grace, and is final", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent({ budget: { maxDuration: 1_000 }, afterPaying: () => Effect.never })
    const outcome = withStatus("limited", yield* elapsing(6_000)(Harness.run(agent, request)))
    expect(outcome.uncertain).toMatchObject([{ tool: "refund", input: { cents: 500 } }])
    expect(yield* Effect.flip(settle(outcome.uncertain[0]?.id ?? "", "retry"))).toMatchObject({ reason: "run_ended" })
  }).pipe(Effect.provide(small), inMemory())
)
