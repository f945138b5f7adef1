import Anthropic from "@anthropic-ai/sdk"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Model, Provider } from "effect-harness"
import { anthropicAdapter, type ModelCall } from "effect-harness/model/adapters"
import { singles } from "../../src/model/Model.js"
import { modelRequestOf } from "../../src/model/modelRequest.js"
import { adapters, apis, ask, chunk, okBodies, read, requestFor, sse } from "../translators/support.js"
import { makeWorld } from "./world.js"

describe("Claude's defaults", () => {
  it.each([
    ["claude-sonnet-5-5", 32_000, "adaptive", "adaptive"],
    ["claude-fable-5", 32_000, "adaptive", "adaptive"],
    ["claude-mythos-preview", 32_000, "adaptive", "adaptive"],
    ["us.anthropic.claude-opus-4-7-v1:0", 32_000, "adaptive", "adaptive"],
    ["anthropic/claude-sonnet-4.6", 32_000, "enabled", "adaptive"],
    ["claude-haiku-4-5@20251001", 32_000, "enabled", "enabled"],
    ["claude-opus-4-20250514", 32_000, "enabled", "enabled"],
    ["claude-3-7-sonnet-latest", 4_096, "enabled", "enabled"],
    ["kimi-k2", 4_096, "enabled", "adaptive"]
  ])("%s has a cap of %d, a budget as %s, and adaptive thinking as %s", async (id, cap, budgeted, adaptive) => {
    const call = { model: { id } }
    expect((await requestFor("messages", call)).max_tokens).toBe(cap)
    expect((await requestFor("messages", call, { thinkingBudgetTokens: 2_000 })).thinking.type).toBe(budgeted)
    expect((await requestFor("messages", call, { thinking: "adaptive" })).thinking.type).toBe(adaptive)
  })

  it("effort goes beside the output schema", async () => {
    const outputSchema = { type: "object", properties: {} }
    const { output_config } = await requestFor("messages", { outputSchema }, { effort: "low" })
    expect(output_config).toMatchObject({ effort: "low", format: { type: "json_schema" } })
  })

  it("the default cap fits an unstreamed call through the SDK, and a larger one is not lowered", async () => {
    const caps: Array<number> = []
    const fetch = async (_: unknown, init?: RequestInit) => {
      caps.push(JSON.parse(String(init?.body)).max_tokens)
      return Response.json(okBodies.messages)
    }
    const client = new Anthropic({ apiKey: "dummy", authToken: null, baseURL: "http://127.0.0.1:1", fetch })
    const id = "claude-sonnet-5-5"
    const adapter = anthropicAdapter((body) => client.messages.create({ model: id, ...body }))
    await ask(adapter, { model: { id } })
    await expect(ask(adapter, { model: { id, config: { max_tokens: 50_000 } } })).rejects.toThrow(/Streaming/)
    expect(caps).toEqual([21_333])
  })
})

describe.each(apis)("%s", (api) => {
  for (const field of ["max_tokens", "max_completion_tokens", "max_output_tokens"]) {
    it.scoped(`${field} in config is the cap: a budget lowers it, and nothing raises it`, () =>
      Effect.gen(function* () {
        const world = yield* makeWorld()
        const caps: Array<unknown> = []
        const adapter = adapters[api](async (body: object, call: ModelCall) => {
          const sent = Object.entries({ ...body, ...call.model?.config })
          caps.push(...sent.filter(([key]) => key.startsWith("max_")).map(([, cap]) => cap))
          return okBodies[api]
        })
        const model = { id: "m", controls: { maxOutputTokens: 900 }, config: { [field]: 500 } }
        for (const maxOutputTokens of [100_000, 300]) {
          const turn = { runId: `r${maxOutputTokens}`, budget: { maxOutputTokens } }
          yield* world.run(Provider.layerModel(adapter, { model }), turn)
        }
        expect(caps).toEqual([500, 300])
      })
    )
  }

  it("asks for a call with its vendor, tier and hosted tools", () => {
    const nativeTools = [{ type: "web_search_preview_2025_03_11" }, { type: "web_fetch_20250910" }, { name: "own" }]
    const adapter = adapters[api]({ send: async () => ({}), vendor: "azure", nativeTools })
    const config = { service_tier: "flex", tools: [{ type: "file_search" }], web_search_options: {} }
    expect(modelRequestOf(singles(Model.fromAdapter(adapter, { model: { id: "m", config } }))[0])).toMatchObject({
      vendor: "azure",
      serviceTier: "flex",
      hostedTools: ["web_search", "web_fetch", "file_search"]
    })
  })
})

it.each([
  ["local", "max_tokens"],
  ["gpt-6-luna", "max_completion_tokens"]
])("max_tokens in config goes to %s as %s", async (id, field) => {
  expect(await requestFor("chat-completions", { model: { id, config: { max_tokens: 50 } } })).toHaveProperty(field, 50)
})

describe("what a call is billed for", () => {
  it("Chat Completions, streamed or not", async () => {
    const usage = { prompt_tokens: 5, completion_tokens: 1, server_tool_use: { web_search_requests: 2 } }
    const billed = { service_tier: "priority", usage }
    const streamed = sse([{ ...chunk({ content: "Hi" }, "stop"), service_tier: "auto" }, billed])
    for (const sent of [{ ...okBodies["chat-completions"], ...billed }, streamed]) {
      const answer = await read("chat-completions", sent)
      expect(answer.usage).toMatchObject({ serviceTier: "priority", hostedCalls: { web_search: 2 } })
    }
  })

  it("Responses, streamed or not", async () => {
    const search = (type: string) => ({ type: "web_search_call", action: { type } })
    const own = { type: "function_call", call_id: "c", name: "lookup" }
    const output = [search("search"), search("open_page"), search("search"), { type: "code_interpreter_call" }, own]
    const response = { output, service_tier: "flex", usage: { input_tokens: 5, output_tokens: 1 } }
    for (const sent of [response, sse([{ type: "response.completed", response }])]) {
      const { usage } = await read("responses", sent)
      expect([usage?.serviceTier, usage?.hostedCalls]).toEqual(["flex", { web_search: 2, code_interpreter: 1 }])
    }
  })

  it("Messages, streamed or not", async () => {
    const content = ["web_search", "web_search", "bash_code_execution"].map((name) => ({
      type: "server_tool_use",
      name
    }))
    const cache_creation = { ephemeral_1h_input_tokens: 30, ephemeral_5m_input_tokens: 10 }
    const opening = { input_tokens: 5, cache_creation_input_tokens: 40, cache_creation, service_tier: "priority" }
    const closing = { output_tokens: 1, server_tool_use: { web_search_requests: 1, web_fetch_requests: 0 } }
    const streamed = sse([
      { type: "message_start", message: { content, usage: opening } },
      { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: closing },
      { type: "message_stop" }
    ])
    for (const sent of [{ content, usage: { ...opening, ...closing } }, streamed]) {
      const { usage } = await read("messages", sent)
      expect(usage).toMatchObject({ cacheWriteTokens: 40, oneHourCacheWriteTokens: 30, serviceTier: "priority" })
      expect(usage?.hostedCalls).toEqual({ web_search: 1, code_execution: 1 })
    }
  })
})
