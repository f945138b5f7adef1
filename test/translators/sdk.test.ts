import Anthropic from "@anthropic-ai/sdk"
import { Config, ConfigProvider, Effect, Layer, Redacted } from "effect"
import { Agent, Harness, type Provider, RunStore } from "effect-harness"
import { AnthropicProvider } from "effect-harness/anthropic"
import { OpenAiProvider } from "effect-harness/openai"
import OpenAI from "openai"
import { describe, expect, it } from "vitest"
import { vendorAt } from "../../src/wire/vendors.js"
import { type Api, apis, ask, failure, hello, okBodies } from "./support.js"

const baseURL = "http://127.0.0.1:9"
const apiKey = "dummy"

/** Stands in for the network under a real client. */
const transport = (respond: () => Response) => {
  const requests: Array<{ url: string; headers: Headers; body: Record<string, unknown> }> = []
  const fetch = async (url: unknown, init?: RequestInit) => {
    requests.push({ url: String(url), headers: new Headers(init?.headers), body: JSON.parse(String(init?.body)) })
    return respond()
  }
  return { requests, fetch }
}

const ready = (
  api: Api,
  respond = () => Response.json(okBodies[api]),
  options: { stream?: boolean; vendor?: string } = {}
) => {
  const { requests, fetch } = transport(respond)
  const adapter =
    api === "messages"
      ? AnthropicProvider.adapter(new Anthropic({ apiKey, baseURL, fetch }), options)
      : OpenAiProvider.adapter(new OpenAI({ apiKey, baseURL, fetch }), { api, ...options })
  return { adapter, requests }
}

const runOn = <E>(provider: Layer.Layer<Provider.Provider, E>, settings: Record<string, string> = {}) =>
  Harness.run(Agent.make("greeter", { instructions: "Greet." }), {
    tenantId: "t",
    actorId: "a",
    runId: "r",
    task: "Hi"
  }).pipe(
    Effect.provide(provider),
    Effect.provide(Harness.layer.pipe(Layer.provide(RunStore.layerMemory))),
    Effect.withConfigProvider(ConfigProvider.fromJson(settings)),
    Effect.runPromise
  )

describe.each(apis)("%s", (api) => {
  it("streams by default, and never lets the SDK retry or its key be quoted", async () => {
    const { adapter, requests } = ready(api, () => Response.json({ error: { message: "Lost dummy" } }, { status: 500 }))
    expect(await failure(ask(adapter))).toMatchObject({ reason: "server", message: "Lost [redacted]" })
    expect(requests).toMatchObject([{ body: { model: "m", stream: true } }])
  })

  it("sends a large cap without streaming", async () => {
    const { adapter, requests } = ready(api, undefined, { stream: false })
    await ask(adapter, { model: { id: "m", controls: { maxOutputTokens: 64_000 } } })
    expect(requests[0]?.body.stream).toBe(false)
    expect(requests[0]?.body).not.toHaveProperty("stream_options")
  })

  it("refuses a call that names no model", async () => {
    expect((await failure(ask(ready(api).adapter, { model: undefined }))).message).toContain("model.id")
  })

  const prefix = api === "messages" ? "ANTHROPIC" : "OPENAI"
  const layerConfig = (fetch: ReturnType<typeof transport>["fetch"]) => {
    const options = { model: { id: "m" }, clientOptions: { fetch } }
    return api === "messages" ? AnthropicProvider.layerConfig(options) : OpenAiProvider.layerConfig({ ...options, api })
  }

  it("takes its key and URL from Config", async () => {
    const { requests, fetch } = transport(() => Response.json(okBodies[api]))
    const outcome = await runOn(layerConfig(fetch), {
      [`${prefix}_API_KEY`]: "dummy\n",
      [`${prefix}_BASE_URL`]: baseURL
    })
    expect(outcome).toMatchObject({ status: "succeeded", output: "Hi" })
    const [{ url, headers } = expect.unreachable()] = requests
    expect(url).toBe(
      `${baseURL}/${{ "chat-completions": "chat/completions", responses: "responses", messages: "v1/messages" }[api]}`
    )
    expect(headers.get("x-api-key") ?? headers.get("authorization")).toMatch(/^(Bearer )?dummy$/)
  })

  it("a missing key or an empty URL is refused before anything is sent", async () => {
    const { requests, fetch } = transport(() => Response.json({}))
    await expect(runOn(layerConfig(fetch), { [`${prefix}_BASE_URL`]: baseURL })).rejects.toThrow(`${prefix}_API_KEY`)
    await expect(
      runOn(layerConfig(fetch), { [`${prefix}_API_KEY`]: apiKey, [`${prefix}_BASE_URL`]: "" })
    ).rejects.toThrow("base URL")
    expect(requests).toEqual([])
  })
})

it("a streamed chat asks for usage, except from a vendor that refuses the question", async () => {
  for (const [vendor, sent] of [
    ["openai", { include_usage: true }],
    ["mistral", undefined]
  ] as const) {
    const { adapter, requests } = ready("chat-completions", undefined, { vendor })
    await ask(adapter)
    expect(requests[0]?.body.stream_options).toEqual(sent)
  }
})

it.each([
  ["https://api.deepseek.com/v1", "deepseek"],
  ["https://api.cerebras.ai/v1", "cerebras"],
  ["https://acme.openai.azure.com/openai/v1", "azure"],
  ["https://notopenrouter.ai/v1", undefined],
  [baseURL, undefined]
])("the vendor at %s is %s", (url, vendor) => expect(vendorAt(url)).toBe(vendor))

it("the output format does not overwrite the settings beside it", async () => {
  const { adapter, requests } = ready("responses")
  const config = { text: { verbosity: "low" }, include: ["message.output_text.logprobs"], service_tier: "flex" }
  await ask(adapter, { model: { id: "m", config }, outputSchema: { type: "object" } })
  expect(requests[0]?.body).toMatchObject({
    text: { verbosity: "low", format: { type: "json_schema" } },
    include: ["reasoning.encrypted_content", "message.output_text.logprobs"],
    service_tier: "flex"
  })
})

it.each([
  ["chat-completions", "max_tokens", { max_tokens: 300 }],
  ["chat-completions", "max_completion_tokens", { max_completion_tokens: 300 }],
  ["responses", "max_completion_tokens", { max_output_tokens: 300 }],
  ["messages", "max_tokens", { max_tokens: 300 }]
] as const)("%s sends one cap, which %s in config cannot raise", async (api, field, sent) => {
  const { adapter, requests } = ready(api)
  await ask(adapter, { model: { id: "m", config: { [field]: 9_000 }, controls: { maxOutputTokens: 300 } } })
  expect(Object.entries(requests[0]?.body ?? {}).filter(([name]) => name.startsWith("max_"))).toEqual(
    Object.entries(sent)
  )
})

it.each([
  ["https://api.openai.com/v1", {}, "responses", false],
  ["https://eu.api.openai.com/v1", {}, "responses", false],
  ["https://api.openai.com/v1", { store: true }, "responses", true],
  ["https://api.openai.com.example/v1", {}, "chat/completions", undefined],
  [baseURL, {}, "chat/completions", undefined]
])("with no api, %s and config %j get %s", async (baseURL, config, path, store) => {
  const { requests, fetch } = transport(() => Response.json(okBodies[path === "responses" ? path : "chat-completions"]))
  await ask(OpenAiProvider.adapter(new OpenAI({ apiKey, baseURL, fetch })), { model: { id: "m", config } })
  expect([requests[0]?.url, requests[0]?.body.store]).toEqual([`${baseURL}/${path}`, store])
})

it("a client with only messages.create will do, as those of the clouds are", async () => {
  const { messages } = new Anthropic({ apiKey, baseURL, fetch: async () => Response.json(okBodies.messages) })
  const client = { timeout: 60_000, messages: { create: messages.create.bind(messages) } }
  expect(await runOn(AnthropicProvider.layer(client, { model: { id: "m" } }))).toMatchObject({ output: "Hi" })
})

it("a background call is not streamed, and is deferred", async () => {
  const { requests, fetch } = transport(() => Response.json({ id: "resp_1", status: "queued" }))
  const adapter = OpenAiProvider.adapter(new OpenAI({ apiKey, baseURL, fetch }), { api: "responses", background: true })
  expect(await adapter(hello, { signal: new AbortController().signal })).toMatchObject({ type: "deferred" })
  expect(requests[0]?.body).toMatchObject({ background: true, stream: false })
})

it("an error body without an error key is not lost by the SDK", async () => {
  const { fetch } = transport(() => Response.json({ message: "The maximum context length is 8" }, { status: 400 }))
  const provider = OpenAiProvider.layerConfig({
    model: { id: "m" },
    apiKey: Config.succeed(Redacted.make(apiKey)),
    baseUrl: Config.succeed(baseURL),
    clientOptions: { fetch }
  })
  expect(await runOn(provider)).toMatchObject({ status: "failed", error: { reason: "context_length" } })
})
