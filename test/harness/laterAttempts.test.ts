import { expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Agent, Audit, Harness, Policy, Tool } from "effect-harness"
import { calling, inMemory, key, makeDesk, makeHold, paused, refund, request, withStatus } from "./desk.js"

const small = calling(refund(500))
const retry = (pendingId: string) => Harness.settle({ ...key, actorId: "kim", pendingId, resolution: "retry" })
const lostThenRejected = (attempt: number) => (attempt === 1 ? Effect.fail("reset") : new Tool.Rejected("in progress"))

it.effect("a rejection of the second attempt does not say that the first one failed", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent({ effect: "idempotent", afterPaying: lostThenRejected })
    const { pending, uncertain } = paused(yield* Harness.run(agent, request))
    expect(pending).toMatchObject([{ kind: "uncertain_effect", reason: "in progress" }])
    expect(uncertain).toEqual(pending)
  }).pipe(Effect.provide(small), inMemory())
)

it.effect("a second attempt that succeeds leaves no doubt", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent({
      effect: "idempotent",
      afterPaying: (attempt) => (attempt === 1 ? Effect.fail("reset") : Effect.void)
    })
    expect(yield* Harness.run(agent, request)).toMatchObject({ output: "completed", uncertain: [] })
  }).pipe(Effect.provide(small), inMemory())
)

it.effect("a retry that is denied, or cancelled before it starts, is still listed as uncertain", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const agent = desk.agent({ afterPaying: lostThenRejected })
    const pause = paused(yield* Harness.run(agent, request))
    yield* retry(pause.pendingId)
    const denied = yield* Harness.resume(desk.agent({ rule: Policy.deny("already refunded") }), pause.resume)
    expect(denied).toMatchObject({ output: "uncertain", uncertain: pause.pending })

    const other = { ...key, runId: "r2" }
    const second = paused(
      yield* Harness.run(makeDesk().agent({ afterPaying: lostThenRejected }), { ...request, ...other })
    )
    yield* Harness.settle({ ...other, actorId: "kim", pendingId: second.pendingId, resolution: "retry" })
    expect(withStatus("cancelled", yield* Harness.cancel(other)).uncertain).toEqual(second.pending)
  }).pipe(Effect.provide(small), inMemory())
)

it.effect("every attempt, reconcile and the record have the same generated defaults", () =>
  Effect.gen(function* () {
    const seen: Array<unknown> = []
    let minted = 0
    const note = (input: unknown) => Effect.sync(() => seen.push(input))
    const tool = Tool.make("refund", {
      description: "",
      input: Schema.Struct({ memo: Schema.optionalWith(Schema.Int, { default: () => ++minted }) }),
      effect: "idempotent",
      run: (input) => Effect.zipRight(note(input), Effect.fail("reset")),
      reconcile: (input) => Effect.as(note(input), "unknown" as const)
    })
    const agent = Agent.make("desk", { instructions: "", tools: [tool], policy: { refund: () => Policy.allow } })
    expect(paused(yield* Harness.run(agent, request)).pending).toMatchObject([{ input: { memo: 1 } }])
    expect([...seen, (yield* Audit.record(key)).calls[0]?.input]).toEqual(Array(4).fill({ memo: 1 }))
  }).pipe(Effect.provide(small), inMemory())
)

it.effect("nobody can settle a write while its owner is still asking reconcile", () =>
  Effect.gen(function* () {
    const hold = yield* makeHold
    const tool = Tool.make("refund", {
      description: "",
      input: Schema.Struct({}),
      effect: "write",
      run: () => Promise.reject({ status: 502, code: "bad_gateway" }),
      reconcile: () => Effect.as(hold.here(), "done" as const)
    })
    const agent = Agent.make("desk", { instructions: "", tools: [tool], policy: { refund: async () => Policy.allow } })
    const run = yield* Effect.fork(Harness.run(agent, request))
    yield* hold.reached
    const [entry] = (yield* Harness.inspect(key)).pending
    expect(entry).toMatchObject({ reason: "status 502, code bad_gateway" })
    expect(yield* Effect.flip(retry(entry?.id ?? ""))).toMatchObject({ reason: "run_busy" })
    yield* hold.release
    expect(yield* run).toMatchObject({ output: "completed" })
  }).pipe(Effect.provide(small), inMemory())
)
