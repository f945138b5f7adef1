import { it } from "@effect/vitest"
import * as Config from "effect/Config"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as TestClock from "effect/TestClock"
import { App, Harness, Provider, RunStore } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { describe, expect } from "vitest"
import { fromModule } from "../../src/app/App.js"
import { makeWorld, script } from "./world.js"

const { agent, app } = makeWorld()
const key = { tenantId: "acme", runId: "r1" }
const request = { ...key, actorId: "sam", task: "pay pay" }
const harness = Layer.provide(Harness.layer, RunStore.layerMemory)

/** A provider whose manifest has this name. */
const of = (provider: string, succeeds?: Array<string>) =>
  Layer.provide(
    Layer.effect(
      Provider.Provider,
      Effect.map(Provider.Provider, (fake) => ({ ...fake, succeeds, manifest: { ...fake.manifest, provider } }))
    ),
    FakeProvider.layer(script)
  )

const catalogueOf = (providers, services?) =>
  Effect.map(Layer.build(App.layer({ agents: [agent], providers, services })), Context.get(App.Catalogue))

const startOn = Effect.fnUntraced(function* (providers, provider) {
  const { context } = yield* (yield* catalogueOf(providers)).select({ agent: "clerk", provider })
  return yield* Effect.provide(Harness.run(agent, request), context)
})

/** The name of the provider that an app would resume the run on, or why it would not. */
const choiceOf = Effect.fnUntraced(function* (providers) {
  const selection = (yield* catalogueOf(providers)).selectFor(yield* Harness.inspect(key))
  return yield* Effect.match(selection, { onFailure: (error) => error.message, onSuccess: (s) => s.providerName })
})

describe("a stored run's provider", () => {
  const scenario = (name, body) => it.scoped(name, () => Effect.provide(Effect.gen(body), harness))

  scenario("is the one it started on, and never another model of the same vendor", function* () {
    const providers = { small: of("vendor"), large: of("vendor") }
    yield* startOn(providers, "large")
    expect(yield* choiceOf(providers)).toBe("large")
    expect(yield* choiceOf({ small: of("vendor") })).toMatch(/no provider named large/)
    expect(yield* choiceOf({ small: of("vendor"), large: Layer.fail("no key") })).toMatch(/large could not be set up/)
  })

  scenario("goes by the manifest after a migration, and is not guessed", function* () {
    const { checkpointId, pending } = yield* startOn({ first: of("old") }, "first")
    yield* Harness.decide({ ...key, actorId: "kim", pendingId: pending[0].id, verdict: "approve" })
    const resume = Harness.resume(agent, { tenantId: "acme", actorId: "sam", checkpointId, migrate: true })
    yield* Effect.provide(resume, of("new"))
    expect(yield* choiceOf({ first: of("old"), second: of("new") })).toBe("second")
    expect(yield* choiceOf({ first: Layer.fail("no key"), second: of("new") })).toBe("second")
    expect(yield* choiceOf({ first: of("old"), a: of("new"), b: of("new") })).toMatch(/could be any of a, b/)
    expect(yield* choiceOf({ first: of("old") })).toMatch(/is on new, and none/)
  })

  scenario("is the one it was moved to through the app, among several of that kind", function* () {
    const providers = { first: of("old"), a: of("new"), b: of("new") }
    const { checkpointId, pending } = yield* startOn(providers, "first")
    yield* Harness.decide({ ...key, actorId: "kim", pendingId: pending[0].id, verdict: "approve" })
    const { context } = yield* (yield* catalogueOf(providers)).select({ agent: "clerk", provider: "b" })
    yield* Effect.provide(
      Harness.resume(agent, { tenantId: "acme", actorId: "sam", checkpointId, migrate: true }),
      context
    )
    expect(yield* choiceOf(providers)).toBe("b")
  })

  scenario("is the one in its metadata, as older journals have it, whatever its session ran on before", function* () {
    const inSession = { ...request, sessionId: "s" }
    yield* Effect.provide(Harness.run(agent, { ...inSession, runId: "r0", task: "greet" }), of("earlier"))
    yield* Effect.provide(Harness.run(agent, { ...inSession, metadata: { "app.provider": "large" } }), of("vendor"))
    expect(yield* choiceOf({ small: of("vendor"), large: of("vendor") })).toBe("large")
    expect(yield* choiceOf({ small: of("vendor") })).toMatch(/no provider named large/)
  })

  scenario("is its successor, where the app has none of its own kind", function* () {
    yield* Effect.provide(Harness.run(agent, request), of("old"))
    expect(yield* choiceOf({ other: of("other"), heir: of("new", ["old"]) })).toBe("heir")
    expect(yield* choiceOf({ heir: of("new", ["old"]), same: of("old") })).toBe("same")
  })
})

it.effect("builds a provider on first use, from the app's services, again after a failure, and closes it", () =>
  Effect.gen(function* () {
    const Log = Context.GenericTag<Array<string>>("Log")
    const log: Array<string> = []
    const connection = Effect.flatMap(Log, (log) =>
      Effect.acquireRelease(
        Effect.sync(() => log.push("open")),
        () => Effect.sync(() => log.push("close"))
      )
    )
    const flaky = Layer.unwrapScoped(Effect.map(connection, (count) => (count === 1 ? Layer.die("down") : of("x"))))
    yield* Effect.scoped(
      Effect.gen(function* () {
        const { provider } = yield* catalogueOf({ fake: of("fake"), flaky }, Layer.succeed(Log, log))
        yield* provider("fake")
        expect(log).toEqual([])
        expect((yield* Effect.flip(provider("flaky"))).message).toBe("Provider flaky could not be set up: down")
        yield* Effect.all([provider("flaky"), provider("flaky")], { concurrency: 2 })
        expect(log).toEqual(["open", "close", "open"])
      })
    )
    expect(log.at(-1)).toBe("close")
  })
)

it.scoped.each([
  [Config.redacted("KEY"), "KEY is not set"],
  [Config.all([Config.redacted("KEY"), Config.string("URL")]), "KEY is not set, and URL is not set"],
  [Config.orElse(Config.redacted("KEY"), () => Config.string("OTHER")), "KEY is not set, or OTHER is not set"],
  [Config.redacted(Config.integer("PIN")), "PIN is not valid"],
  [Config.integer("PIN"), expect.stringMatching(/^PIN: Expected an integer/)]
] as const)("names the setting that a provider lacks (%#)", ([setting, fault]) =>
  Effect.gen(function* () {
    const { provider } = yield* catalogueOf({ keyless: Layer.effectDiscard<unknown, unknown, never>(setting) })
    const { message } = yield* Effect.flip(provider("keyless"))
    expect(message.replace("Provider keyless could not be set up: ", "")).toEqual(fault)
  }).pipe(Effect.withConfigProvider(ConfigProvider.fromJson({ PIN: "secret" })))
)

it.scoped.each([Effect.interruptible, Effect.uninterruptible])(
  "gives up on a provider that hangs, for every caller at once, and can still get it later (%#)",
  (region) =>
    Effect.gen(function* () {
      const ready = yield* Effect.makeLatch()
      const { provider } = yield* catalogueOf({ slow: Layer.unwrapEffect(Effect.as(region(ready.await), of("x"))) })
      const refusal = Effect.flip(provider("slow"))
      const callers = yield* Effect.fork(Effect.all([refusal, refusal], { concurrency: 2 }))
      yield* TestClock.adjust("30 seconds")
      for (const { message } of yield* Fiber.join(callers)) expect(message).toMatch(/not ready after 30 seconds/)
      yield* ready.open
      expect((yield* provider("slow")).manifest.provider).toBe("x")
    })
)

it.each([
  [{ default: app }, /must export `agents`/],
  [{ ...app, agents: [{ name: "clerk" }] }, /agents\[0\], which did not come from Agent.make/],
  [{ ...app, agents: [agent, agent] }, /two agents named clerk/],
  [{ ...app, providers: app.providers.fake }, /must export `providers`/],
  [{ ...app, providers: { fake: FakeProvider.layer } }, /providers.fake, which is not a Layer/],
  [{ ...app, store: "runs.db" }, /`store`, which is not a Layer/],
  [{ ...app, harness: Harness.layer }, /Harness.Options/]
])("says what is wrong with a module (%#)", (exports, message) => {
  expect(Effect.runSync(Effect.flip(fromModule(exports))).message).toMatch(message)
})
