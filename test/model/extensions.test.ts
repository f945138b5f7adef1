import { describe, expect, it } from "@effect/vitest"
import { Effect, Logger, LogLevel, Option, Schedule, Schema } from "effect"
import { Agent, Extension, Harness, Model, Provider } from "effect-harness"
import { AnthropicProvider } from "effect-harness/anthropic"
import { WireExtensions } from "effect-harness/model/adapters"
import { OpenAiProvider } from "effect-harness/openai"
import { LoopbackServer } from "effect-harness/testing"
import { anthropicAt, type Format, formatNames, openAiAt } from "./formats.js"
import { makeWorld, request } from "./world.js"

const model = { id: "test-model" }

const ready = (format: Format, url: string, { apiKey = "dummy", keepStreamEvents = false } = {}) =>
  Model.fromAdapter(
    format === "anthropic"
      ? AnthropicProvider.adapter(anthropicAt(url).withOptions({ apiKey }), { keepStreamEvents })
      : OpenAiProvider.adapter(openAiAt(url).withOptions({ apiKey }), { api: format, keepStreamEvents }),
    { model }
  )

describe.each(formatNames)("%s", (format) => {
  it.scopedLive("the outcome holds the request id, raw stop reason, raw usage and events, all in the manifest", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const server = yield* LoopbackServer.make([{ reasoning: "Easy", text: "Done" }])
      const provider = Provider.layerModel(ready(format, server.url, { keepStreamEvents: true }))
      const { providerMetadata } = yield* world.run(provider)
      expect(Option.getOrThrow(WireExtensions.response.read(providerMetadata))).toMatchObject({
        requestId: expect.stringMatching(/^req_/),
        stopReason: { "chat-completions": "stop", responses: "completed", anthropic: "end_turn" }[format],
        usage: format === "chat-completions" ? { prompt_tokens: 10 } : { input_tokens: 10 }
      })
      expect(Option.getOrThrow(WireExtensions.streamEvents.read(providerMetadata)).length).toBeGreaterThan(5)

      const { manifest } = yield* Effect.provide(Provider.Provider, provider)
      const written = (yield* world.journal())
        .flatMap((event) => (event.kind === "model.completed" ? [event, ...event.data.output] : []))
        .flatMap(({ extensions = [] }) => extensions)
      expect(written).toHaveLength(format === "responses" ? 4 : 3)
      for (const { schema, version } of written) expect(manifest.extensions[schema], schema).toBe(version)
    })
  )

  it.scopedLive("a key that the server quotes reaches no event, log or error, and the SDK adds no attempt", () =>
    Effect.gen(function* () {
      const apiKey = "plain words"
      const world = yield* makeWorld()
      const server = yield* LoopbackServer.make([{ error: { reason: "server", message: `Choked on ${apiKey}` } }])
      const logs: Array<string> = []
      const logger = Logger.map(Logger.stringLogger, (line) => logs.push(line))
      const outcome = yield* world
        .run(Provider.layerModel(Model.retry(ready(format, server.url, { apiKey }), Schedule.once)))
        .pipe(Logger.withMinimumLogLevel(LogLevel.All), Effect.provide(Logger.replace(Logger.defaultLogger, logger)))
      expect(outcome).toMatchObject({ error: { reason: "server", message: "Choked on [redacted]", status: 500 } })
      expect(JSON.stringify([outcome, logs, yield* world.journal()])).not.toContain(apiKey)
      expect(server.requests).toHaveLength(2)
    })
  )
})

it.scopedLive("a hosted call and its citation are read back typed from the journal", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const search = { type: "web_search_call", id: "ws_1", status: "completed" }
    const annotations = [{ type: "url_citation", title: "Returns" }]
    const message = { type: "message", id: "msg_1", content: [{ type: "output_text", text: "30 days", annotations }] }
    const server = yield* LoopbackServer.make([{ native: [search, message] }])
    yield* world.run(Provider.layerModel(ready("responses", server.url)))
    const parts = (yield* world.journal()).flatMap((event) =>
      event.kind === "model.completed" ? event.data.output : []
    )
    expect(parts.flatMap(WireExtensions.hosted.readAll)).toEqual([search])
    expect(parts.flatMap(WireExtensions.citations.readAll)).toEqual([annotations])
  })
)

it.scoped("an extension of an unknown schema or version is kept untouched, and is not misread", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const Region = Extension.define({ schema: "acme.region", version: 1, data: Schema.String })
    const extensions = [Region.make("eu"), { schema: "acme.region", version: 2, data: "eu-west-1" }]
    const { providerMetadata } = yield* world.run(Provider.layerModel(async () => ({ output: [], extensions })))
    expect(providerMetadata.extensions).toEqual(extensions)
    expect(Region.readAll(providerMetadata)).toEqual(["eu"])
  })
)

it.scopedLive("what an agent requires and plainly needs is refused by name, before any request", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const server = yield* LoopbackServer.make(["Done"])
    const agent = Agent.make("needy", {
      instructions: "Look.",
      tools: world.tools,
      output: Schema.Number,
      budget: { maxTotalTokens: 1_000 },
      requires: ["server_sessions"]
    })
    const attachments = [{ type: "image", mediaType: "image/png", data: "AAAA" }] as const
    const provider = Provider.layerModel(ready("anthropic", server.url), { capabilities: [] })
    const error = yield* Harness.run(agent, { ...request, attachments }).pipe(world.on(provider), Effect.flip)
    const missing = ["server_sessions", "tools", "structured_output", "images", "usage"]
    expect(error).toMatchObject({ _tag: "MissingCapabilities", provider: "anthropic", missing })
    expect(server.requests).toEqual([])
  })
)
