import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Stream, Supervisor, TestClock } from "effect"
import { Harness, StoreError } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import {
  approve,
  calling,
  elapsing,
  inMemory,
  journal,
  key,
  kinds,
  lookup,
  makeDesk,
  paused,
  refund,
  request,
  through,
  withStatus
} from "./desk.js"

const hanging = FakeProvider.layer([{ calls: [lookup()] }, { hang: true }])
const recovery = { ...key, actorId: "ops" }

it.effect("each event that a consumer sees is already stored, and deltas never are", () =>
  Effect.gen(function* () {
    const seen: Array<string> = []
    yield* Stream.runForEach(Harness.stream(makeDesk().agent(), request), (event) =>
      "sequence" in event
        ? Effect.map(journal(), (stored) => expect(stored[event.sequence]).toEqual(event))
        : Effect.sync(() => seen.push(event.text))
    )
    expect(seen).toEqual(["Do", "ne"])
    expect((yield* kinds()).join()).not.toContain("delta")
  }).pipe(Effect.provide(FakeProvider.layer([{ calls: [refund(1)] }, { text: ["Do", "ne"] }])), inMemory())
)

it.effect("an event whose commit failed is never published", () =>
  Effect.gen(function* () {
    const seen: Array<string> = []
    const failing = through((store) => ({
      append: (append) =>
        append.row.status === "succeeded"
          ? Effect.fail(new StoreError({ operation: "append", message: "disk full" }))
          : store.append(append)
    }))
    const run = Stream.runForEach(Harness.stream(makeDesk().agent(), request), ({ kind }) =>
      Effect.sync(() => seen.push(kind))
    )
    expect(yield* elapsing(30_000)(Effect.flip(failing(run)))).toBeInstanceOf(StoreError)
    expect(seen.filter((kind) => kind !== "text.delta")).toEqual(yield* kinds())
    expect(seen).not.toContain("run.completed")
  }).pipe(Effect.provide(calling(lookup())), inMemory())
)

it.effect("a consumer that stalls does not hold up the run, and loses no event", () =>
  Effect.gen(function* () {
    const slow = Stream.tap(Harness.stream(makeDesk().agent(), request), () => Effect.sleep("1 hour"))
    const reading = yield* Effect.fork(Stream.runCollect(Stream.filter(slow, (event) => "sequence" in event)))
    yield* TestClock.adjust("1 minute")
    expect((yield* Harness.inspect(key)).status).toBe("succeeded")
    yield* TestClock.adjust("2 days")
    expect([...(yield* reading)]).toEqual(yield* journal())
  }).pipe(Effect.provide(calling(refund(1))), inMemory())
)

it.effect("interrupting the caller leaves the run recoverable at once, with its usage", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const run = yield* Effect.fork(Effect.provide(Harness.run(desk.agent(), request), hanging))
    yield* TestClock.adjust(1_000)
    yield* Fiber.interrupt(run)
    expect((yield* Harness.inspect(key)).status).toBe("running")
    const outcome = yield* Effect.provide(Harness.recover(desk.agent(), recovery), calling(lookup()))
    expect(outcome).toMatchObject({ output: "completed", usage: { steps: 3, totalTokens: 30 } })
    expect(outcome.usage.unanswered.inputTokens).toBeGreaterThan(0)
    expect(desk.order).toEqual(["lookup 1042"])
  }).pipe(inMemory())
)

it.effect("dropping the stream leaves the run recoverable", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent()
    yield* Effect.provide(Stream.runDrain(Stream.take(Harness.stream(agent, request), 3)), hanging)
    expect(yield* Effect.provide(Harness.recover(agent, recovery), calling(lookup()))).toMatchObject({
      status: "succeeded"
    })
  }).pipe(inMemory())
)

it.effect.each([
  [true, "RunBusy"],
  [false, "succeeded"]
] as const)("after a minute, with the lease renewed: %s, recover gives %s", ([renews, expected]) =>
  Effect.gen(function* () {
    const agent = makeDesk().agent()
    const owner = through(() => (renews ? {} : { renewLease: () => Effect.succeed(true) }))
    yield* Effect.fork(owner(Effect.provide(Harness.run(agent, request), hanging)))
    yield* TestClock.adjust("1 minute")
    const answer = yield* Effect.merge(Effect.provide(Harness.recover(agent, recovery), calling(lookup())))
    expect("status" in answer ? answer.status : answer._tag).toBe(expected)
  }).pipe(inMemory())
)

it.effect("cancel stops a live owner from anywhere, and keeps usage and evidence", () =>
  Effect.gen(function* () {
    const run = yield* Effect.fork(Harness.run(makeDesk().agent(), request))
    yield* TestClock.adjust(1_000)
    const cancelled = yield* through(() => ({}))(Harness.cancel({ ...key, reason: "duplicate" }))
    expect(yield* run).toEqual(cancelled)
    expect(withStatus("cancelled", cancelled)).toMatchObject({ reason: "duplicate", usage: { totalTokens: 15 } })
    expect(withStatus("cancelled", cancelled).evidence[0]).toMatchObject({ tool: "lookup" })
  }).pipe(Effect.provide(hanging), inMemory())
)

it.effect("cancel ends an approved pause for good, and leaves an ended run as it is", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const pause = paused(yield* Harness.run(desk.agent(), request))
    yield* approve(pause.pendingId)
    const cancelled = yield* Harness.cancel(key)
    expect(yield* Harness.resume(desk.agent(), pause.resume)).toEqual(cancelled)
    expect(yield* Harness.cancel({ ...key, reason: "again" })).toEqual(cancelled)
    expect(desk.paid).toEqual([])
  }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)

it.effect("following a run gives each event once, through a pause, to its end", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent()
    const pause = paused(yield* Harness.run(agent, request))
    const following = yield* Effect.fork(Stream.runCollect(Harness.events({ ...key, after: 1, follow: true })))
    yield* TestClock.adjust(1)
    yield* approve(pause.pendingId)
    yield* Harness.resume(agent, pause.resume)
    expect([...(yield* following)]).toEqual((yield* journal()).slice(2))
  }).pipe(Effect.provide(calling(refund(25_000))), inMemory())
)

it.effect("a paused run holds no fiber or subscription", () =>
  Effect.gen(function* () {
    let subscriptions = 0
    const counting = through(() => ({
      watch: () =>
        Effect.acquireRelease(
          Effect.sync(() => void subscriptions++),
          () => Effect.sync(() => subscriptions--)
        )
    }))
    const fibers = yield* Supervisor.track
    paused(yield* Effect.supervised(counting(Harness.run(makeDesk().agent(), request)), fibers))
    yield* TestClock.adjust(0)
    expect([subscriptions, (yield* fibers.value).length]).toEqual([0, 0])
  }).pipe(Effect.provide(calling(lookup(), refund(25_000))), inMemory())
)

it.effect("a deferred model call parks the run until the host settles it", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const pause = paused(yield* Harness.run(desk.agent(), request))
    expect(pause.pending).toMatchObject([{ kind: "deferred_model", reference: "batch-7" }])
    const candidate = {
      output: [{ type: "tool-call", id: "a", ...refund(1) }],
      usage: { inputTokens: 7, outputTokens: 3 }
    } as const
    yield* Harness.settle({ ...recovery, pendingId: pause.pendingId, candidate })
    expect(yield* Harness.resume(desk.agent(), pause.resume)).toMatchObject({
      output: "Done",
      usage: { totalTokens: 25 }
    })
    expect(desk.paid).toHaveLength(1)
  }).pipe(Effect.provide(FakeProvider.layer([{ deferred: "batch-7" }, "Done"])), inMemory())
)

it.effect("the lease holds through a write's grace, however long", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent({ afterPaying: () => Effect.sleep("1 minute") })
    const run = yield* Effect.fork(Harness.run(agent, request))
    yield* TestClock.adjust(1_000)
    yield* Fiber.interruptFork(run)
    yield* TestClock.adjust("50 seconds")
    expect(yield* Effect.flip(Harness.recover(agent, recovery))).toMatchObject({ _tag: "RunBusy" })
    yield* TestClock.adjust("10 seconds")
    expect(yield* Harness.recover(agent, recovery)).toMatchObject({ output: "completed" })
  }).pipe(Effect.provide(calling(refund(1))), inMemory({ limits: { writeGrace: "2 minutes" } }))
)

it.effect("a run that gets nowhere in several recoveries fails", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent()
    const dying = <A, E, R>(owner: Effect.Effect<A, E, R>) => elapsing(1_000)(Effect.timeoutOption(owner, 1_000))
    yield* dying(Harness.run(agent, request))
    for (const _ of [1, 2]) expect(yield* dying(Harness.recover(agent, recovery))).toMatchObject({ _tag: "None" })
    expect(yield* Harness.recover(agent, recovery)).toMatchObject({
      status: "failed",
      error: { limit: "maxRecoveries" }
    })
  }).pipe(Effect.provide(hanging), inMemory({ limits: { maxRecoveries: 2 } }))
)
