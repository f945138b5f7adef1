import { expect, it } from "@effect/vitest"
import { Config, ConfigProvider, Effect, Layer, Redacted } from "effect"
import { Agent, Harness, Provider, RunStore } from "effect-harness"
import { AnthropicProvider } from "effect-harness/anthropic"
import { OpenAiProvider } from "effect-harness/openai"
import { LoopbackServer } from "effect-harness/testing"
import { configOf } from "../../src/contract/configurable.js"

const common = {
  model: { id: Config.string("MODEL"), controls: { temperature: Config.number("TEMPERATURE") } },
  stream: Config.withDefault(Config.boolean("STREAM"), false),
  baseUrl: Config.string("URL")
}
const chosen = Provider.layerConfig(Config.string("PROVIDER"), {
  openai: OpenAiProvider.layerConfig({ ...common, api: Config.literal("chat-completions", "responses")("API") }),
  anthropic: AnthropicProvider.layerConfig({ ...common, apiKey: Redacted.make("dummy") })
})

const runWith = (settings: Record<string, string>) =>
  Harness.run(Agent.make("a", { instructions: "Greet." }), {
    tenantId: "t",
    actorId: "u",
    runId: "r",
    task: "Hi"
  }).pipe(
    Effect.provide([chosen, Layer.provide(Harness.layer, RunStore.layerMemory)]),
    Effect.withConfigProvider(ConfigProvider.fromMap(new Map(Object.entries(settings))))
  )

it.scopedLive.each([
  [{ PROVIDER: "openai", API: "responses", OPENAI_API_KEY: "dummy" }, "/v1", "input"],
  [{ PROVIDER: "openai", API: "chat-completions", OPENAI_API_KEY: "dummy" }, "/v1", "messages"],
  [{ PROVIDER: "anthropic" }, "", "system"]
] as const)("takes the provider and its settings from Config (%#)", ([settings, path, field]) =>
  Effect.gen(function* () {
    const server = yield* LoopbackServer.make(["Hello"])
    const outcome = yield* runWith({ ...settings, MODEL: "model-7", TEMPERATURE: "0.5", URL: server.url + path })
    expect(outcome).toMatchObject({ status: "succeeded", output: "Hello" })
    expect(server.requests[0].body).toMatchObject({ model: "model-7", temperature: 0.5, stream: false })
    expect(server.requests[0].body).toHaveProperty(field)
  })
)

it.effect.each([
  [{ PROVIDER: "toString" }, /PROVIDER.*name of a provider: openai, anthropic/],
  [{ PROVIDER: "anthropic", TEMPERATURE: "1", URL: "http://127.0.0.1:1" }, /Missing data at MODEL/]
] as const)("names the setting that is wrong (%#)", ([settings, message]) =>
  Effect.map(Effect.flip(runWith(settings)), (error) => expect(String(error)).toMatch(message))
)

it("reads a Config in a list, and leaves alone whatever holds none", () => {
  const loop: Record<string, unknown> = {}
  loop.self = loop
  const read = Effect.runSync(configOf<{ list: Array<number>; loop: object }>({ list: [1, Config.succeed(2)], loop }))
  expect(read.list).toEqual([1, 2])
  expect(read.loop).toBe(loop)
})
