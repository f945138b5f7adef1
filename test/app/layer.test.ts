import { expect, it } from "@effect/vitest"
import { Config, ConfigProvider, Context, Effect, Layer, Schema } from "effect"
import { Agent, App, Harness, Provider, RunStore, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"

class Pool extends Context.Tag("Pool")<Pool, number>() {}

const look = Tool.make("look", { description: "Look", input: Schema.Struct({}), effect: "read", run: () => Pool })
const agents = [Agent.make("clerk", { instructions: "Look.", tools: [look] })]
const fake = FakeProvider.layer([{ calls: [{ name: "look" }] }, "Done"])
const providerNamed = (name: string) => Effect.flatMap(App.Catalogue, ({ provider }) => provider(name))

/** What the tool saw, in a run that is given nothing but the app's own selection. */
const seenByTool = Effect.gen(function* () {
  const { agent, context } = yield* (yield* App.Catalogue).select({ agent: "clerk" })
  const key = { tenantId: "acme", runId: "r1" }
  yield* Effect.provide(Harness.run(agent, { ...key, actorId: "sam", task: "Look" }), context)
  return (yield* (yield* Harness.Harness).audit(key)).calls[0].result
}).pipe(Effect.provide(Layer.provide(Harness.layer, RunStore.layerMemory)))

it.effect("builds once a Layer that the host, the services and a provider all use, and closes it last", () =>
  Effect.gen(function* () {
    const log: Array<string> = []
    const held = (name: string) =>
      Effect.acquireRelease(
        Effect.sync(() => log.push(`open ${name}`)),
        () => Effect.sync(() => log.push(`close ${name}`))
      )
    const services = Layer.scoped(Pool, held("pool"))
    const main = fake.pipe(Layer.provide(Layer.scopedDiscard(held("client"))), Layer.provide(services))
    const app = App.layer({ agents, providers: { main }, services })
    expect(yield* Effect.provide(seenByTool, Layer.merge(app, services))).toMatchObject({ output: 1 })
    expect(log).toEqual(["open pool", "open client", "close client", "close pool"])
  })
)

it.effect("takes from its host what the tools, the services and the providers need", () =>
  Effect.gen(function* () {
    const providers = { main: Layer.unwrapEffect(Effect.as(Pool, fake)) }
    const doubled = Layer.effect(
      Pool,
      Effect.map(Pool, (size) => 2 * size)
    )
    const seen = (services?) =>
      Effect.provide(seenByTool, Layer.provide(App.layer({ agents, providers, services }), Layer.succeed(Pool, 7)))
    expect([yield* seen(), yield* seen(doubled)]).toMatchObject([{ output: 7 }, { output: 14 }])
  })
)

it.scoped("fails with the error of its services", () =>
  Effect.gen(function* () {
    const down = { _tag: "PoolDown" }
    const app = App.layer({ agents, providers: { fake }, services: Layer.fail(down) })
    expect(yield* Effect.flip(Layer.build(app))).toBe(down)
  })
)

it.effect("keeps apart two providers that wrap one Layer around different models", () => {
  const wrapper = Layer.effect(Provider.Provider, Provider.Provider)
  const around = (provider: string) => Layer.provide(wrapper, FakeProvider.layer([], { provider }))
  return Effect.gen(function* () {
    const built = [yield* providerNamed("a"), yield* providerNamed("b")]
    expect(built.map(({ manifest }) => manifest.provider)).toEqual(["vendor-a", "vendor-b"])
  }).pipe(Effect.provide(App.layer({ agents, providers: { a: around("vendor-a"), b: around("vendor-b") } })))
})

it.effect("builds a provider with the app's settings and services, and not its first user's", () => {
  const main = Layer.unwrapEffect(
    Effect.map(Effect.all([Config.string("VENDOR"), Pool]), (parts) =>
      FakeProvider.layer([], { provider: parts.join() })
    )
  )
  const host = (VENDOR: string, size: number) =>
    Layer.merge(Layer.setConfigProvider(ConfigProvider.fromJson({ VENDOR })), Layer.succeed(Pool, size))
  return providerNamed("main").pipe(
    Effect.provide(host("caller", 2)),
    Effect.provide(Layer.provide(App.layer({ agents, providers: { main } }), host("app", 1))),
    Effect.map(({ manifest }) => expect(manifest.provider).toBe("app,1"))
  )
})
