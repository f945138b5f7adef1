import { expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { Harness } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { approve, calling, inMemory, journal, key, makeDesk, makeHold, paused, refund, request, sam } from "./desk.js"

it.effect("the same request gives the current outcome, and runs nothing", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const first = yield* Harness.run(desk.agent(), request)
    expect(yield* Harness.run(desk.agent(), { ...request, sessionId: undefined })).toEqual(first)
    expect([...(yield* Stream.runCollect(Harness.stream(desk.agent(), request)))]).toEqual(yield* journal())
    expect(desk.paid).toHaveLength(1)
  }).pipe(Effect.provide(calling(refund(1))), inMemory())
)

it.effect("another request under that id is a conflict, and a live run is busy", () =>
  Effect.gen(function* () {
    const hold = yield* makeHold
    const desk = makeDesk()
    const run = yield* Effect.fork(Harness.run(desk.agent({ afterPaying: hold.here }), request))
    yield* hold.reached
    const refusal = (change: object, agent = desk.agent()) =>
      Effect.map(Effect.flip(Harness.run(agent, { ...request, ...change })), ({ _tag }) => _tag)
    expect(yield* refusal({})).toBe("RunBusy")
    for (const change of [{ task: "x" }, { actorId: "kim" }, { roles: ["admin"] }, { budget: { maxSteps: 1 } }]) {
      expect(yield* refusal(change)).toBe("RunConflict")
    }
    expect(yield* refusal({}, desk.agent({ name: "other" }))).toBe("RunConflict")
    yield* Effect.zipRight(hold.release, run)
  }).pipe(Effect.provide(calling(refund(1))), inMemory())
)

it.effect("an undecided pause comes back unchanged, and a spent checkpoint does not open a later one", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const outcome = yield* Harness.run(desk.agent(), request)
    const first = paused(outcome)
    expect(yield* Harness.resume(desk.agent(), first.resume)).toEqual(outcome)
    yield* approve(first.pendingId)
    const second = paused(yield* Harness.resume(desk.agent(), first.resume))
    yield* approve(second.pendingId)
    expect(yield* Harness.resume(desk.agent(), first.resume)).toMatchObject({ checkpointId: second.checkpointId })
    expect(desk.paid).toHaveLength(1)
    const end = yield* Harness.resume(desk.agent(), second.resume)
    expect(yield* Harness.resume(desk.agent(), first.resume)).toEqual(end)
    expect(desk.paid).toHaveLength(2)
  }).pipe(
    Effect.provide(FakeProvider.layer([{ calls: [refund(20_000)] }, { calls: [refund(20_000)] }, "Done"])),
    inMemory()
  )
)

it.effect.each(["", "cp", "cp.cjE.0.0", "cp...", "cp.AA.1.\0"])("the checkpoint id %j is not found", (checkpointId) =>
  Effect.gen(function* () {
    const agent = makeDesk().agent()
    yield* Harness.run(agent, request)
    expect(yield* Effect.flip(Harness.resume(agent, { ...sam, checkpointId }))).toMatchObject({ _tag: "RunNotFound" })
  }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)

const tasksSeen = FakeProvider.layer(({ prompt }) =>
  prompt.flatMap((message) => (message.role === "user" ? JSON.stringify(message.content).match(/task-\d/) : [])).join()
)

it.effect("a session's runs see the earlier ones, up to the limit", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent()
    const turn = (n: number, sessionId = "s") =>
      Harness.run(agent, { ...sam, runId: `r${n}`, task: `task-${n}`, sessionId })
    for (const n of [1, 2, 3]) yield* turn(n)
    expect(yield* turn(4)).toMatchObject({ output: "task-2,task-3,task-4" })
    expect(yield* turn(5, "another")).toMatchObject({ output: "task-5" })
  }).pipe(Effect.provide(tasksSeen), inMemory({ limits: { maxSessionRuns: 2 } }))
)

it.effect("a paused run keeps its session, and a cancelled one leaves no call unanswered in it", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent()
    const next = Harness.run(agent, { ...request, runId: "r2", sessionId: "s" })
    yield* Harness.run(agent, { ...request, sessionId: "s" })
    expect(yield* Effect.flip(next)).toMatchObject({ _tag: "SessionBusy" })
    yield* Harness.cancel(key)
    expect(yield* next).toMatchObject({ output: "failed" })
  }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)

it.effect("list pages through every run once, by status", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent()
    for (const runId of "abcde") yield* Harness.run(agent, { ...request, runId })
    yield* Harness.cancel({ ...key, runId: "c" })
    const query = { tenantId: "acme", status: "waiting_for_approval", limit: 2 } as const
    const first = yield* Harness.list(query)
    const second = yield* Harness.list({ ...query, cursor: first.nextCursor })
    expect([...first.runs, ...second.runs].map(({ runId }) => runId)).toEqual(["e", "d", "b", "a"])
    expect(second.nextCursor).toBeUndefined()
    expect(yield* Effect.flip(Harness.list({ ...query, cursor: "x" }))).toMatchObject({ _tag: "InvalidRequest" })
  }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)
