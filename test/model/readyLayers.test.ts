import { expect, it } from "@effect/vitest"
import { Config, Effect, Redacted, Schedule } from "effect"
import { Model, Provider } from "effect-harness"
import { AnthropicProvider } from "effect-harness/anthropic"
import { OpenAiProvider } from "effect-harness/openai"
import { LoopbackServer, type Turn } from "effect-harness/testing"
import { anthropicAt, openAiAt } from "./formats.js"
import { fetchingFrom, withDispatcher } from "./network.js"
import { lookup, makeWorld, refund } from "./world.js"

const model = { id: "test-model" }
type Settings = Pick<OpenAiProvider.Options, "retry" | "nativeTools">

const vendors = {
  OpenAI: (url: string, settings: Settings) =>
    OpenAiProvider.layer(openAiAt(url), { model, api: "responses", ...settings }),
  Anthropic: (url: string, settings: Settings) => AnthropicProvider.layer(anthropicAt(url), { model, ...settings })
}

for (const [vendor, layer] of Object.entries(vendors)) {
  /** A run whose second step meets these faults before it is answered. */
  const meeting = (faults: ReadonlyArray<Turn>, settings: Settings = {}) =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const server = yield* LoopbackServer.make([{ calls: [lookup()] }, ({ attempt }) => faults[attempt] ?? "Done"])
      const { status, usage } = yield* world.run(layer(server.url, settings))
      expect([world.ran, usage.steps]).toEqual([["lookup A1"], server.requests.length])
      return [status, usage.steps]
    })

  it.scopedLive(`${vendor} gets past two faults by default, and records each attempt`, () =>
    Effect.gen(function* () {
      expect(yield* meeting([{ error: "rate_limit" }, { error: "network" }])).toEqual(["succeeded", 4])
    })
  )

  it.scopedLive(`${vendor} does not wait an hour, and takes another schedule or none`, () =>
    Effect.gen(function* () {
      const busy: Turn = { error: "overloaded" }
      expect(yield* meeting([{ error: { reason: "rate_limit", retryAfterMillis: 3_600_000 } }])).toEqual(["failed", 2])
      expect(yield* meeting([busy], { retry: false })).toEqual(["failed", 2])
      expect(yield* meeting([busy, busy, busy], { retry: Schedule.recurs(3) })).toEqual(["succeeded", 5])
    })
  )

  it.scopedLive(`${vendor} repeats no call in which a hosted MCP tool may have acted`, () =>
    Effect.gen(function* () {
      const nativeTools = [{ type: "mcp", name: "wiki", require_approval: "never" }]
      expect(yield* meeting([{ text: "Paid", cutAfter: 2 }], { nativeTools })).toEqual(["failed", 2])
      expect(yield* meeting([{ error: "rate_limit" }], { nativeTools })).toEqual(["succeeded", 3])
    })
  )
}

it.scopedLive("a run paused on OpenAI's Chat Completions resumes under the default API with no flag", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const server = yield* LoopbackServer.make([{ calls: [refund()] }, "Done"])
    const client = openAiAt("https://api.openai.com").withOptions({ fetch: fetchingFrom(server.url) })
    const byHand = Provider.layerModel(Model.fromAdapter(OpenAiProvider.adapter(client), { model }))
    for (const [runId, next] of Object.entries({ r1: OpenAiProvider.layer(client, { model }), r2: byHand })) {
      const paused = yield* world.run(OpenAiProvider.layer(client, { model, api: "chat-completions" }), { runId })
      yield* world.decide(paused)
      expect(yield* world.resume(next, paused)).toMatchObject({ output: "Done" })
      expect(server.requests.slice(-2).map(({ path }) => path)).toEqual(["/v1/chat/completions", "/v1/responses"])
    }
    expect(world.ran).toEqual(["refund A1", "refund A1"])
  })
)

it.scopedLive("layerConfig lifts the limits of fetch, and still goes through the application's dispatcher", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const server = yield* LoopbackServer.make(["Done"])
    const limits: Array<unknown> = []
    yield* withDispatcher((request) => {
      limits.push([request.headersTimeout, request.bodyTimeout])
      return request
    })
    const at = (url: string) => ({
      model,
      stream: false,
      apiKey: Config.succeed(Redacted.make("dummy")),
      baseUrl: Config.succeed(url)
    })
    expect(yield* world.run(OpenAiProvider.layerConfig(at(`${server.url}/v1`)))).toMatchObject({ output: "Done" })
    expect(yield* world.run(AnthropicProvider.layerConfig(at(server.url)), { runId: "r2" })).toMatchObject({
      output: "Done"
    })
    expect(limits).toEqual([
      [0, 0],
      [0, 0]
    ])
    expect(Number(server.requests[1]?.headers["x-stainless-timeout"])).toBeGreaterThan(3_600)
  })
)
