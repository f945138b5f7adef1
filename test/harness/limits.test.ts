import { expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Agent, Harness, Provider, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { calling, elapsing, inMemory, lookup, makeDesk, request } from "./desk.js"

it.effect("a task or a request past its limit is refused, and nothing is stored", () =>
  Effect.gen(function* () {
    const refusal = (more: object) => Effect.flip(Harness.run(makeDesk().agent(), { ...request, ...more }))
    expect((yield* refusal({ task: "é".repeat(51) })).message).toBe("The task is larger than the limit of 100 bytes")
    expect((yield* refusal({ metadata: { a: "x".repeat(3_000), b: "x".repeat(3_000) } })).message).toContain(
      "request is larger"
    )
    expect((yield* Harness.list({ tenantId: "acme" })).runs).toEqual([])
  }).pipe(Effect.provide(calling()), inMemory({ limits: { maxTaskBytes: 100, maxEventBytes: 5_000 } }))
)

it.effect("oversized input goes back to the model", () =>
  Effect.gen(function* () {
    expect(yield* Harness.run(makeDesk().agent(), request)).toMatchObject({ output: "failed,completed" })
  }).pipe(Effect.provide(calling(lookup("x".repeat(100)), lookup())), inMemory({ limits: { maxToolInputBytes: 100 } }))
)

it.effect("an oversized result is cut between characters, with a marker", () =>
  Effect.gen(function* () {
    const big = Tool.make("big", {
      description: "",
      input: Schema.Struct({}),
      effect: "read",
      run: async () => "é".repeat(50)
    })
    const provider = FakeProvider.layer([{ calls: [{ name: "big" }] }, ({ results }) => JSON.stringify(results[0])])
    const outcome = yield* Effect.provide(
      Harness.run(Agent.make("a", { instructions: "", tools: [big] }), request),
      provider
    )
    const output = "éé\n[cut: the result had 100 bytes, and the limit is 5]"
    expect(outcome).toMatchObject({ output: JSON.stringify({ status: "completed", output, truncated: true }) })
  }).pipe(inMemory({ limits: { maxToolResultBytes: 5 } }))
)

const custom = (run: (link: Provider.Link) => Effect.Effect<unknown>) =>
  Provider.layer({
    manifest: { manifestVersion: 1, provider: "flood", adapterVersion: "1", capabilities: ["tools"], extensions: {} },
    run: (_, link) => Effect.forever(run(link))
  })

it.effect.each([
  ["makes too many calls at once", "maxCallsPerStep", calling(lookup(), lookup(), lookup())],
  ["sends a huge event", "maxEventBytes", FakeProvider.layer([{ calls: [lookup("x".repeat(6_000))] }])],
  ["floods events", "maxEventsPerStep", custom((link) => link.emit({ kind: "note", data: {} }))],
  ["floods calls", "maxEventsPerStep", custom((link) => link.proposeTools([{ id: "a", name: "none", input: {} }]))],
  [
    "floods empty deltas",
    "maxEventBytes",
    custom((link) => Effect.sync(() => link.deltas([{ kind: "text.delta", text: "" }])))
  ],
  ["never ends", "stepTimeout", custom(() => Effect.never)],
  ["never ends and will not stop", "stepTimeout", custom(() => Effect.uninterruptible(Effect.never))]
] as const)("a provider that %s is stopped by %s", ([, limit, provider]) =>
  Effect.gen(function* () {
    const outcome = yield* Harness.run(makeDesk().agent(), request).pipe(Effect.provide(provider), elapsing(80_000))
    expect(outcome).toMatchObject({ status: "failed", error: { _tag: "LimitExceeded", limit } })
  }).pipe(
    inMemory({ limits: { maxCallsPerStep: 2, maxEventBytes: 5_000, maxEventsPerStep: 50, stepTimeout: "1 minute" } })
  )
)

it("a limit that cannot work is refused by name", () => {
  expect(() => Harness.layerWith({ limits: { maxTasks: 1 } as never })).toThrow("no limit named maxTasks")
  expect(() => Harness.layerWith({ limits: { maxTaskBytes: Number.NaN } })).toThrow("limits.maxTaskBytes")
  expect(() => Harness.layerWith({ limits: { toolTimeout: -1 } })).toThrow("limits.toolTimeout")
  expect(() => Harness.layerWith({ limits: { lease: 0 } })).toThrow("limits.lease")
})

it.effect("a result that no string could hold is cut as any other", () =>
  Effect.gen(function* () {
    const rows = Array(1e6).fill({ text: "x".repeat(1e4) })
    const big = Tool.make("big", { description: "", input: Schema.Struct({}), effect: "read", run: async () => rows })
    const outcome = yield* Harness.run(Agent.make("a", { instructions: "", tools: [big] }), request)
    expect(outcome).toMatchObject({ output: expect.stringMatching(/text.*xx\\n\[cut: the result had more than \d+ b/) })
  }).pipe(
    Effect.provide(FakeProvider.layer([{ calls: [{ name: "big" }] }, ({ results }) => JSON.stringify(results[0])])),
    inMemory({ limits: { maxToolResultBytes: 20 } })
  )
)
