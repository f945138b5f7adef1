import { SqlClient } from "@effect/sql"
import { expect, it } from "@effect/vitest"
import { Config, ConfigProvider, Context, Data, Effect, Layer, Option, Schema } from "effect"
import { Agent, Extension, Harness, Policy, Provider, RunStore, Tool } from "effect-harness"
import { approve, calling, inMemory, key, kinds, paused, request } from "./desk.js"

class CurrentUser extends Context.Tag("CurrentUser")<CurrentUser, string>() {}
class NoOrder extends Data.TaggedError("NoOrder")<{ orderId: string }> {}
class Timeout extends Data.TaggedError("Timeout") {}

const write = { description: "", input: Schema.Struct({}), effect: "write" } as const
const paying = Effect.provide(calling({ name: "pay", input: {} }))

it.effect("tools, rules and reconcile get the requester's services, whoever resumes, for as long as that takes", () =>
  Effect.gen(function* () {
    const seen: Array<string> = []
    const see = (where: string) => Effect.map(CurrentUser, (user) => seen.push(`${where} ${user}`))
    let asked = 0
    const pay = Tool.make("pay", {
      ...write,
      run: () => Effect.zipRight(see("tool"), new Timeout()),
      reconcile: () => Effect.map(see("reconcile"), () => (asked++ ? "done" : "unknown"))
    })
    const agent = Agent.make("desk", {
      instructions: "",
      tools: [pay],
      policy: { pay: () => Effect.as(see("rule"), Policy.ask("money")) },
      provide: ({ actorId }) =>
        Layer.scoped(
          CurrentUser,
          Effect.acquireRelease(Effect.succeed(actorId), () => Effect.sync(() => seen.push("/")))
        )
    })
    const asKim = Effect.provideService(CurrentUser, "kim")
    const pause = paused(yield* Harness.run(agent, request))
    yield* approve(pause.pendingId)
    const second = paused(yield* asKim(Harness.resume(agent, { ...pause.resume, actorId: "kim" })))
    expect(yield* asKim(Harness.resume(agent, second.resume))).toMatchObject({ output: "completed" })
    expect(seen.join()).toBe("rule sam,/,rule sam,tool sam,reconcile sam,/,reconcile sam,/")
  }).pipe(paying, inMemory())
)

it.effect.each([() => Layer.fail("down"), () => Layer.die("down"), () => JSON.parse("down")])(
  "services that cannot be built record nothing, and are not needed for an ended run",
  (provide) =>
    Effect.gen(function* () {
      const options = { instructions: "", tools: [Tool.make("pay", { ...write, run: () => Effect.void })] }
      const [well, broken] = [Agent.make("desk", options), Agent.make("desk", { ...options, provide })]
      const refusal = { _tag: "ServicesUnavailable", message: expect.stringContaining("down") }
      expect(yield* Effect.flip(Harness.run(broken, request))).toMatchObject(refusal)
      const pause = paused(yield* Harness.run(well, request))
      yield* approve(pause.pendingId)
      expect(yield* Effect.flip(Harness.resume(broken, pause.resume))).toMatchObject(refusal)
      expect((yield* kinds()).at(-1)).toBe("approval.decided")
      const outcome = yield* Harness.resume(well, pause.resume)
      expect([yield* Harness.resume(broken, pause.resume), yield* Harness.run(broken, request)]).toEqual([
        outcome,
        outcome
      ])
    }).pipe(paying, inMemory())
)

it.effect("neither a tool nor the agent's services join the caller's transaction", () =>
  Effect.gen(function* () {
    const inTransaction = Effect.map(Effect.serviceOption(SqlClient.TransactionConnection), Option.isSome)
    const seen: Array<boolean> = []
    const look = Effect.map(inTransaction, (is) => seen.push(is))
    const options = {
      instructions: "",
      tools: [Tool.make("pay", { ...write, run: () => look })],
      policy: { pay: Policy.allow }
    }
    yield* Harness.run(Agent.make("desk", options), request)
    yield* Harness.run(Agent.make("desk", { ...options, provide: () => Layer.effectDiscard(look) }), {
      ...request,
      runId: "r2"
    })
    expect([seen, yield* inTransaction]).toEqual([[false, false, false], true])
  }).pipe(Effect.provideService(SqlClient.TransactionConnection, {} as never), paying, inMemory())
)

it.effect.each([
  [Effect.fail(new NoOrder({ orderId: "A7" })), "succeeded"],
  [Effect.promise(() => Promise.reject(new NoOrder({ orderId: "A7" }))), "waiting_for_approval"],
  [Effect.fail(new Timeout()), "waiting_for_approval"],
  [Effect.ensuring(Effect.fail(new NoOrder({ orderId: "A7" })), Effect.die("leak")), "waiting_for_approval"]
] as const)(
  "only a failure with a tag in rejects, and nothing else beside it, is a plain one (%#)",
  ([failing, status]) =>
    Effect.gen(function* () {
      const pay = Tool.make("pay", {
        ...write,
        rejects: ["NoOrder"],
        run: (): Effect.Effect<void, NoOrder | Timeout> => failing
      })
      const outcome = yield* Harness.run(
        Agent.make("desk", { instructions: "", tools: [pay], policy: { pay: Policy.allow } }),
        request
      )
      expect(outcome.status).toBe(status)
      if (status === "succeeded")
        expect(JSON.stringify((yield* Harness.inspect(key)).transcript)).toMatch(/"failed".*NoOrder.*A7/)
    }).pipe(paying, inMemory())
)

it.effect("an agent and a request can require capabilities, and an extension at a version", () =>
  Effect.gen(function* () {
    const note = (version: number) => Extension.define({ schema: "acme.note", version, data: Schema.String })
    const manifest = {
      manifestVersion: 1,
      provider: "own",
      adapterVersion: "1",
      capabilities: ["images"],
      extensions: { "acme.note": 2 }
    } as const
    const provider = Provider.layer({ manifest, run: () => Effect.succeed({ status: "completed", output: "" }) })
    const run = (own: Agent.Options<never, unknown, unknown, string, string>["requires"], requires: typeof own) =>
      Effect.provide(
        Effect.merge(Harness.run(Agent.make("a", { instructions: "", requires: own }), { ...request, requires })),
        provider
      )
    expect(yield* run([note(1)], ["files", "images"])).toMatchObject({ missing: ["acme.note@1", "files"] })
    expect(yield* run(["acme.note@2"], [note(3)])).toMatchObject({ missing: ["acme.note@3"] })
    for (const _ of [1, 2]) expect(yield* run(["images"], [note(2)])).toMatchObject({ status: "succeeded" })
  }).pipe(inMemory())
)

it.effect("any setting of the harness can be a Config", () =>
  Effect.gen(function* () {
    const layer = Layer.provide(
      Harness.layerConfig({ limits: { maxTaskBytes: Config.integer("TASK") } }),
      RunStore.layerMemory
    )
    const run = Effect.provide(Effect.flip(Harness.run(Agent.make("a", { instructions: "" }), request)), layer)
    const error = yield* Effect.withConfigProvider(run, ConfigProvider.fromJson({ TASK: 3 }))
    expect(error.message).toContain("limit of 3 bytes")
  }).pipe(paying)
)
