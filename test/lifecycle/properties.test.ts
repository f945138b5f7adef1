import { expect, it } from "@effect/vitest"
import { Effect, Either, FastCheck as fc, TestClock } from "effect"
import { type AgentEvent, Harness, Lifecycle, Policy } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import {
  approve,
  calling,
  elapsing,
  inMemory,
  journal,
  key,
  lookup,
  makeDesk,
  paused,
  refund,
  request
} from "../harness/desk.js"
import { simulate } from "../simulation/simulate.js"

const seeded = (numRuns: number) => ({ fastCheck: { seed: 20_260_101, numRuns } })
const place = fc.nat()
const limits = { limits: { lease: "1 day" } } as const

/** A provider's events for a run that succeeds: turns of calls that policy allows, then an answer. */
const validStream = fc
  .array(fc.array(fc.constantFrom(lookup(), refund(1)), { minLength: 1, maxLength: 2 }), { maxLength: 3 })
  .map((turns) =>
    [...turns, []]
      .flatMap((calls, step) => [
        { kind: "model.requested", data: {} },
        { kind: "model.completed", data: { step, output: [], finishReason: "stop" } },
        calls.length > 0
          ? { kind: "tools.proposed", data: { calls: calls.map((call, n) => ({ id: `${step}.${n}`, ...call })) } }
          : { kind: "run.completed", data: { output: "Done" } }
      ])
      .map((event, sequence) => ({ ...event, runId: "r1", sequence }))
  )

type Numbered = { readonly runId: string; readonly sequence: number }

const mutations: Record<
  string,
  <E extends Numbered>(events: ReadonlyArray<E>, at: number, event: E) => ReadonlyArray<E>
> = {
  drop: (events, at) => events.toSpliced(Math.min(at, events.length - 2), 1),
  repeat: (events, at, event) => events.toSpliced(at, 0, event),
  swap: (events, at, event) => events.with(at, events.at(at - 1) ?? event).with(at - 1, event),
  skipNumber: (events, at) => events.map((event, n) => (n < at ? event : { ...event, sequence: n + 1 })),
  otherRun: (events, at, event) => events.with(at, { ...event, runId: "r2" }),
  goOnAfterTheEnd: (events, _, event) => [...events, { ...event, sequence: events.length }]
}
const mutation = fc.constantFrom(...Object.keys(mutations))
const mutate = <E extends Numbered>(name: string, events: ReadonlyArray<E>, at: number) =>
  mutations[name]?.(events, at % events.length, events[at % events.length] as E) ?? events

const runOn = (events: ReadonlyArray<object>) =>
  Effect.provide(Harness.run(makeDesk().agent(), request), FakeProvider.layerEvents(events))

it.effect.prop(
  "a valid stream succeeds, and its journal replays to the same state",
  [validStream],
  ([events]) =>
    Effect.gen(function* () {
      const outcome = yield* runOn(events)
      const replayed = Either.getOrThrow(Lifecycle.fold(yield* journal()))
      expect([outcome.status, replayed.phase._tag, replayed.usage]).toEqual(["succeeded", "Succeeded", outcome.usage])
    }).pipe(inMemory()),
  seeded(25)
)

it.effect.prop(
  "a mutated stream is a violation, and is never stored as a success",
  [validStream, mutation, place],
  ([events, name, at]) =>
    Effect.gen(function* () {
      yield* runOn(mutate(name, events, at))
      expect((yield* Harness.inspect(key)).outcome).toMatchObject({
        status: "failed",
        error: { _tag: "LifecycleViolation" }
      })
    }).pipe(inMemory()),
  seeded(100)
)

it.effect.prop(
  "the machine takes every simulated journal, and no mutation of one",
  [fc.integer({ min: 1, max: 1_000_000 })],
  ([seed]) =>
    Effect.map(simulate({ seed, faults: [] }), ({ journal: events }) => {
      expect(Either.isRight(Lifecycle.fold(events))).toBe(true)
      for (const [at, { kind }] of events.entries()) {
        // A refused answer about an uncertain write may rightly follow the end.
        for (const name of Object.keys(mutations).filter(
          (each) => each !== "goOnAfterTheEnd" || kind !== "approval.refused"
        ))
          expect(Either.isLeft(Lifecycle.fold(mutate(name, events, at)))).toBe(true)
        // Renumbering hides the gap, so only the meaning of the events can give these away.
        const without = events.toSpliced(at, 1).map((event, sequence): AgentEvent => ({ ...event, sequence }))
        const ran = (callId: string) =>
          events.some((later) => later.kind === "tool.started" && later.data.callId === callId && later.sequence > at)
        const { data } = events[at] as AgentEvent
        if ((kind === "approval.decided" || kind === "tool.proposed") && "callId" in data && ran(data.callId)) {
          expect(Either.isLeft(Lifecycle.fold(without))).toBe(true)
        }
      }
    }),
  seeded(15)
)

const minutes = fc.integer({ min: 1, max: 25 }).map((count) => count * 60_000)

it.effect.prop(
  "a run is limited exactly when its steps outlast the deadline",
  [fc.array(minutes, { minLength: 1, maxLength: 3 }), minutes],
  ([delays, limit]) =>
    Effect.gen(function* () {
      const maxDuration = 2 * limit + 1
      const turns = delays.map((delay, n) =>
        n < delays.length - 1 ? { delay, calls: [lookup()] } : { delay, text: "Done" }
      )
      const total = delays.reduce((sum, delay) => sum + delay)
      const run = Effect.provide(
        Harness.run(makeDesk().agent({ budget: { maxDuration } }), request),
        FakeProvider.layer(turns)
      )
      const { status, usage } = yield* elapsing(total)(run)
      expect([status, usage.durationMillis]).toEqual(
        total < maxDuration ? ["succeeded", total] : ["limited", maxDuration]
      )
    }).pipe(inMemory(limits)),
  seeded(25)
)

it.effect.prop(
  "an approval counts exactly when it comes before the expiry, however late the resume",
  [minutes, fc.integer({ min: -2, max: 2 }), minutes],
  ([expiresIn, offset, later]) =>
    Effect.gen(function* () {
      const desk = makeDesk()
      const agent = desk.agent({ rule: Policy.ask({ reason: "always", expiresIn }) })
      const pause = paused(yield* Harness.run(agent, request))
      yield* TestClock.adjust(expiresIn + offset)
      const accepted = yield* Effect.isSuccess(approve(pause.pendingId))
      yield* TestClock.adjust(later)
      expect(yield* Harness.resume(agent, pause.resume)).toMatchObject({ output: offset < 0 ? "completed" : "denied" })
      expect([accepted, desk.paid.length]).toEqual(offset < 0 ? [true, 1] : [false, 0])
    }).pipe(Effect.provide(calling(refund(1))), inMemory(limits)),
  seeded(25)
)
