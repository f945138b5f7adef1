import { createAnthropic } from "@ai-sdk/anthropic"
import { createOpenAI } from "@ai-sdk/openai"
import { describe, expect, it } from "@effect/vitest"
import { Effect, type Layer } from "effect"
import { Model, ModelError, Provider } from "effect-harness"
import { AiSdkProvider } from "effect-harness/ai-sdk"
import { AnthropicProvider } from "effect-harness/anthropic"
import { anthropicAdapter, httpSend, responsesAdapter } from "effect-harness/model/adapters"
import { OpenAiProvider } from "effect-harness/openai"
import { LoopbackServer, type Turn } from "effect-harness/testing"
import type { JsonObject } from "../../src/contract/Json.js"
import { providerOf } from "../../src/promise/runtime/provider.js"
import { anthropicAt, openAiAt } from "./formats.js"
import { makeWorld } from "./world.js"

type Route = (url: string) => Layer.Layer<Provider.Provider>

const id = "test-model"
const asking = { type: "mcp", server_label: "bank" }
const unasking = { ...asking, require_approval: "never" }
const servers = [{ type: "url", name: "bank", url: "https://bank.example/mcp" }]
const serverSession = { conversation: () => "conv_1" }

const claude = (url: string) => createAnthropic({ baseURL: `${url}/v1`, apiKey: "dummy" })("claude-haiku-4-5")
const gpt = (url: string) => createOpenAI({ baseURL: `${url}/v1`, apiKey: "dummy" }).responses("gpt-6-luna")
const responses = (url: string, options: object) => ({
  id,
  adapter: responsesAdapter({ send: httpSend({ url: `${url}/v1/responses` }), ...options })
})
const openAi = (url: string, config: JsonObject, vendor?: string) =>
  OpenAiProvider.layer(openAiAt(url), { api: "responses", model: { id, config }, vendor })

const acting: Record<string, Route> = {
  "OpenAI with serverSession": (url) =>
    OpenAiProvider.layer(openAiAt(url), { api: "responses", model: { id }, serverSession }),
  "OpenAI with a conversation in config": (url) => openAi(url, { conversation: "conv_1" }),
  "OpenAI with a stored prompt": (url) => openAi(url, { prompt: { id: "pmpt_1" } }),
  "xAI, which never asks": (url) => openAi(url, { tools: [asking] }, "xai"),
  "Anthropic with mcp_servers": (url) =>
    AnthropicProvider.layer(anthropicAt(url), { model: { id, config: { mcp_servers: servers } } }),
  "the AI SDK with mcpServers": (url) =>
    AiSdkProvider.layer(claude(url), { providerOptions: { anthropic: { mcpServers: servers } } }),
  "the AI SDK with a conversation in config": (url) =>
    AiSdkProvider.layer(gpt(url), { model: { config: { providerOptions: { openai: { conversation: "conv_1" } } } } }),
  "a Promise model with serverSession": (url) => providerOf(responses(url, { serverSession })),
  "a Promise model with a native MCP tool": (url) => providerOf(responses(url, { nativeTools: [unasking] })),
  "a Promise model of the AI SDK": (url) =>
    providerOf({ model: claude(url), providerOptions: { anthropic: { mcpServers: servers } } }),
  "a Promise model with mcp_servers in httpSend": (url) =>
    providerOf({
      id,
      adapter: anthropicAdapter(httpSend({ url: `${url}/v1/messages`, fields: { mcp_servers: servers } }))
    }),
  "a list of Promise models": (url) =>
    providerOf([responses(url, { serverSession }), responses(url, { serverSession })])
}

const repeated: Record<string, Route> = {
  "an MCP tool that asks": (url) => providerOf(responses(url, { nativeTools: [asking] })),
  previous_response_id: (url) => providerOf(responses(url, { serverSession: "previous_response_id" })),
  "an empty list of servers": (url) =>
    AiSdkProvider.layer(claude(url), { providerOptions: { anthropic: { mcpServers: [] } } }),
  "retry: true": (url) => providerOf({ ...responses(url, { serverSession }), retry: true })
}

/** How a run ends whose first call meets a fault, and after how many requests. */
const meeting = (fault: Turn, route: Route) =>
  Effect.gen(function* () {
    const server = yield* LoopbackServer.make(({ attempt }) => (attempt === 0 ? fault : "Done"))
    const { status } = yield* (yield* makeWorld()).run(route(server.url))
    return [status, server.requests.length]
  })

describe.concurrent("by default", () => {
  for (const [name, route] of Object.entries(acting)) {
    it.scopedLive(`${name} repeats only a call that was turned away`, () =>
      Effect.gen(function* () {
        expect(yield* meeting({ error: "server" }, route)).toEqual(["failed", 1])
        expect(yield* meeting({ error: "rate_limit" }, route)).toEqual(["succeeded", 2])
      })
    )
  }
  for (const [name, route] of Object.entries(repeated)) {
    it.scopedLive(`a broken call with ${name} is made again`, () =>
      Effect.map(meeting({ error: "server" }, route), (ending) => expect(ending).toEqual(["succeeded", 2]))
    )
  }
})

it.scopedLive("a fallback is asked after a call that may have acted only if it cannot act too, or `when` says so", () =>
  Effect.gen(function* () {
    const withMcp = { model: { config: { mcp_servers: servers } } }
    const statusAfter = (status: number, second: Model.Options, options?: Model.FallbackOptions) => {
      const error = new ModelError({ reason: "unknown", message: "", retryable: false, status })
      const other = Model.fromAdapter(async () => "Done", second)
      const model = Model.fallback(
        Model.fromAdapter(() => Promise.reject(error)),
        other,
        options
      )
      const outcome = Effect.flatMap(makeWorld(), (world) => world.run(Provider.layerModel(model, withMcp)))
      return Effect.map(outcome, (outcome) => outcome.status)
    }
    expect(yield* statusAfter(500, withMcp)).toBe("failed")
    expect(yield* statusAfter(401, withMcp)).toBe("succeeded")
    expect(yield* statusAfter(500, {})).toBe("succeeded")
    expect(yield* statusAfter(500, withMcp, { when: () => true })).toBe("succeeded")
  })
)

it.scopedLive("an adapter of your own that lists an MCP tool is called once", () =>
  Effect.gen(function* () {
    const broken = (): Promise<string> =>
      Promise.reject(new ModelError({ reason: "network", message: "", retryable: true }))
    const profile = {
      provider: "own",
      adapterVersion: "1",
      capabilities: ["tools"],
      extensions: {},
      hostedTools: ["mcp"]
    }
    const adapter = Object.assign(broken, { profile })
    const outcome = yield* (yield* makeWorld()).run(providerOf({ id, adapter }))
    expect(outcome).toMatchObject({ status: "failed", error: { reason: "network" }, usage: { steps: 1 } })
  })
)

it.effect.each<[JsonObject, string | undefined, boolean]>([
  [asking, undefined, true],
  [unasking, undefined, false],
  [{ type: "web_search" }, undefined, false],
  [asking, "xai", false]
])("hosted_tool_gating with %j at %s is %s, in config or in nativeTools", ([tool, vendor, gated]) =>
  Effect.gen(function* () {
    const url = "http://127.0.0.1:1"
    for (const layer of [
      openAi(url, { tools: [tool] }, vendor),
      providerOf(responses(url, { nativeTools: [tool], vendor }))
    ]) {
      const { manifest } = yield* Effect.provide(Provider.Provider, layer)
      expect(manifest.capabilities.includes("hosted_tool_gating")).toBe(gated)
    }
  })
)
