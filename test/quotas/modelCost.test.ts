import { expect, it } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { Agent, Harness, Quota } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { inMemory, journal, key, paused, request, sam, through, withStatus } from "../harness/desk.js"

const agent = Agent.make("writer", { instructions: "" })
// A token out costs a tenth of a cent, and the prompt is free.
const prices = { dear: { input: 0, output: 1_000 } }
const capped = (by?: "actor") => ({ prices, quotas: [Quota.modelCost({ usd: 1, per: "month", by })] })

const writing = (turn: object = {}, maxOutputTokens = 100) =>
  Effect.provide(
    FakeProvider.layer(
      ({ maxOutputTokens: cap = 0 }) => ({
        text: "done",
        usage: { inputTokens: 1, outputTokens: Math.min(cap, 90) },
        finishReason: cap < 90 ? "length" : "stop",
        ...turn
      }),
      { model: { id: "dear", controls: { maxOutputTokens } } }
    )
  )

it.effect("100 runs at once spend no more than the cap, and use all of it", () =>
  Effect.gen(function* () {
    const runs = Array.from({ length: 100 }, (_, n) => Harness.run(agent, { ...request, runId: `r${n}` }))
    const running = yield* Effect.fork(Effect.all(runs, { concurrency: "unbounded" }))
    yield* TestClock.adjust("10 seconds")
    const outcomes = yield* running
    expect(outcomes.reduce((sum, { usage }) => sum + (usage.costUsd ?? 0), 0)).toBeCloseTo(1, 6)
    expect(outcomes.filter(({ status }) => status === "succeeded")).toHaveLength(11)
    expect(outcomes.filter((outcome) => outcome.status === "limited" && outcome.stopReason === "quota")).toHaveLength(
      89
    )
  }).pipe(writing({ delay: "1 second" }), inMemory(capped()))
)

it.effect("a limited run goes on by retry in the next window, and each actor can have a cap", () =>
  Effect.gen(function* () {
    const spendAll = writing({ usage: { inputTokens: 1, outputTokens: 1_000 } }, 1_000)
    yield* spendAll(Harness.run(agent, { ...request, runId: "r0" }))
    expect(yield* Harness.run(agent, request)).toMatchObject({ stopReason: "quota", usage: { steps: 0 } })
    withStatus("succeeded", yield* Harness.run(agent, { ...request, runId: "r2", actorId: "kim" }))
    yield* TestClock.adjust("31 days")
    withStatus("succeeded", yield* Harness.retry(agent, { ...key, ...sam }))
  }).pipe(writing(), inMemory(capped("actor")))
)

it.effect("a dead owner's reservation lapses with its lease", () =>
  Effect.gen(function* () {
    const dead = through(() => ({ renewLease: () => Effect.succeed(true) }), capped())
    yield* Effect.fork(Harness.run(agent, { ...request, runId: "r0" }).pipe(writing({ hang: true }, 1_000), dead))
    yield* TestClock.adjust(1)
    const waiting = yield* Effect.fork(Harness.run(agent, request))
    yield* TestClock.adjust("29 seconds")
    expect((yield* Harness.inspect(key)).usage.steps).toBe(0)
    yield* TestClock.adjust("2 seconds")
    withStatus("succeeded", yield* waiting)
  }).pipe(writing(), inMemory(capped()))
)

it.effect("cancelling a run frees what it had reserved, from a harness that knows of no quota", () =>
  Effect.gen(function* () {
    yield* Effect.fork(Harness.run(agent, { ...request, runId: "r0" }).pipe(writing({ hang: true }, 1_000)))
    yield* TestClock.adjust(1)
    yield* through(() => ({}))(Harness.cancel({ ...key, runId: "r0" }))
    withStatus("succeeded", yield* Harness.run(agent, request))
  }).pipe(writing(), inMemory(capped()))
)

it.effect.each(["answered", "cancelled"])("a deferred call counts with no owner, until it is %s", (end) =>
  Effect.gen(function* () {
    const deferring = (runId: string) => writing({ deferred: "job" }, 500)(Harness.run(agent, { ...request, runId }))
    const { pendingId } = paused(yield* deferring("r1"))
    paused(yield* deferring("r2"))
    yield* TestClock.adjust("1 hour")
    expect(yield* deferring("r3")).toMatchObject({ stopReason: "quota" })

    const outputTokens = end === "answered" ? 200 : 0
    const candidate = { output: [{ type: "text", text: "done" }], usage: { inputTokens: 1, outputTokens } } as const
    yield* end === "answered" ? Harness.settle({ ...key, ...sam, pendingId, candidate }) : Harness.cancel(key)
    yield* deferring("r4")
    expect((yield* journal({ ...key, runId: "r4" })).find(({ kind }) => kind === "model.started")?.data).toMatchObject({
      maxOutputTokens: 500 - outputTokens
    })
  }).pipe(inMemory(capped()))
)

it.effect("a model with no price is refused before anything is spent", () =>
  Effect.gen(function* () {
    expect(yield* Effect.flip(Harness.run(agent, request))).toMatchObject({ _tag: "PriceUnknown" })
  }).pipe(Effect.provide(FakeProvider.layer(["hi"], { model: { id: "unheard-of" } })), inMemory(capped()))
)

it.effect("the wait for room is not charged as time", () =>
  Effect.gen(function* () {
    yield* Effect.fork(Harness.run(agent, { ...request, runId: "r0" }).pipe(writing({ delay: "20 seconds" }, 1_000)))
    yield* TestClock.adjust(1)
    const waiting = yield* Effect.fork(Harness.run(agent, { ...request, budget: { maxDuration: "5 seconds" } }))
    yield* TestClock.adjust("30 seconds")
    expect(yield* waiting).toMatchObject({ status: "succeeded", usage: { durationMillis: 1_000 } })
  }).pipe(writing({ delay: "1 second" }), inMemory(capped()))
)
