import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema, Stream } from "effect"
import { Agent, Harness, Provider } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { type Fault, faults } from "../../src/testing/faults.js"
import { elapsing, inMemory, key, kinds, makeDesk, refund, request, withStatus } from "./desk.js"

const reasons: Record<Fault, string> = {
  skipped_sequence: "wrong_sequence",
  repeated_sequence: "wrong_sequence",
  reordered_sequence: "wrong_sequence",
  wrong_run_id: "wrong_run",
  second_terminal: "after_terminal",
  event_after_terminal: "after_terminal",
  no_terminal: "missing_terminal",
  lingering_stream: "after_terminal",
  harness_kind: "malformed_event",
  malformed_event: "malformed_event",
  call_from_cut_off: "illegal_transition"
}

it.effect.each(faults)("a provider with the fault %s fails the run, and no success is stored", (fault) =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const provider = FakeProvider.layer([{ calls: [refund(500)] }, "Done"], { fault })
    const outcome = yield* Harness.run(desk.agent(), request).pipe(Effect.provide(provider), elapsing(6_000))
    const { error, usage } = withStatus("failed", outcome)
    expect(error).toMatchObject({ _tag: "LifecycleViolation", reason: reasons[fault] })
    expect("event" in error).toBe(fault !== "no_terminal")
    expect(usage.totalTokens).toBeGreaterThan(0)
    expect((yield* Harness.inspect(key)).outcome).toEqual(outcome)
    expect(yield* kinds()).not.toContain("run.completed")
    expect(desk.paid).toHaveLength(fault === "call_from_cut_off" ? 0 : 1)
  }).pipe(inMemory())
)

const asked = { kind: "model.requested", data: {} }
const answered = { kind: "model.completed", data: { step: 0, output: [], finishReason: "stop" } }
const done = { kind: "run.completed", data: { output: "Done" } }
const proposed = { kind: "tools.proposed", data: { calls: [{ id: "a", ...refund(25_000) }] } }

it.effect.each([
  ["an answer that nobody permitted", [answered, done]],
  ["one answer given twice", [asked, answered, answered, done]],
  ["a call before the response has ended", [asked, proposed, answered, done]],
  ["completing with a model call open", [asked, done]],
  ["completing while an approval waits", [asked, answered, proposed, done]],
  ["suspending with nothing to wait for", [{ kind: "run.suspended", data: {} }]],
  [
    "a result for a call that was never granted",
    [{ kind: "tool.reported", data: { id: "a", result: { status: "completed", output: 1 } } }, done]
  ]
] as const)("%s is a violation", ([, events]) =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const outcome = yield* Effect.provide(Harness.run(desk.agent(), request), FakeProvider.layerEvents(events))
    expect(withStatus("failed", outcome).error).toMatchObject({ reason: "illegal_transition" })
    expect(desk.paid).toEqual([])
  }).pipe(inMemory())
)

const providerOf = (stream: () => Provider.Events) =>
  Layer.succeed(Provider.Provider, {
    manifest: { manifestVersion: 1, provider: "odd", adapterVersion: "1", capabilities: ["tools"], extensions: {} },
    stream,
    resume: stream
  })

it.effect.each([
  ["throws", () => JSON.parse("{")],
  ["dies", () => Stream.dieMessage("boom")],
  ["interrupts itself", () => Stream.fromEffect(Effect.interrupt)],
  ["fails with a string", () => Stream.fail("boom" as never)],
  [
    "completes and then dies",
    () => Stream.concat(Stream.make({ ...done, runId: "r1", sequence: 0 } as never), Stream.dieMessage("late"))
  ]
] as const)("a provider that %s ends in a failed outcome", ([, stream]) =>
  Effect.gen(function* () {
    const outcome = yield* Effect.provide(Harness.run(makeDesk().agent(), request), providerOf(stream))
    expect(withStatus("failed", outcome).error._tag).toBe("ProviderError")
  }).pipe(inMemory())
)

const typed = Agent.make("typed", { instructions: "", output: Schema.Struct({ at: Schema.Date }) })

it.effect("output that does not fit goes back to the model, and comes out decoded", () =>
  Effect.gen(function* () {
    let complaint = ""
    const provider = FakeProvider.layer([
      { output: { at: 3 } },
      ({ prompt }) => {
        complaint = JSON.stringify(prompt.at(-1))
        return { output: { at: "2020-01-02T00:00:00.000Z" } }
      }
    ])
    const outcome = yield* Effect.provide(Harness.run(typed, request), provider)
    expect(withStatus("succeeded", outcome).output).toEqual({ at: new Date("2020-01-02") })
    expect(complaint).toContain("Expected string")
  }).pipe(inMemory())
)

it.effect("output that never fits fails the run after a bounded number of repairs", () =>
  Effect.gen(function* () {
    const outcome = yield* Effect.provide(
      Harness.run(typed, request),
      FakeProvider.layer(() => "no")
    )
    expect(outcome).toMatchObject({ status: "failed", error: { _tag: "InvalidOutput" }, usage: { steps: 3 } })
  }).pipe(inMemory())
)
