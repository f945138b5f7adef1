import { join } from "node:path"
import { createAmazonBedrock } from "@ai-sdk/amazon-bedrock"
import { createGoogleGenerativeAI } from "@ai-sdk/google"
import { simulateReadableStream } from "ai"
import { createAmazonBedrock as createBedrock5 } from "ai-sdk-bedrock5"
import { createGoogle } from "ai-sdk-google4"
import { Effect, Layer, Schema } from "effect"
import { Agent, Harness, type Provider, type RunRequest, RunStore, Tool } from "effect-harness"
import { AiSdkProvider } from "effect-harness/ai-sdk"
import { SqliteStore } from "effect-harness/sqlite"
import { describe, expect, it, vi } from "vitest"
import { folderForTest } from "../support/temporary.js"
import { bedrock, gemini, refusal, serve } from "./vendors.js"

const sam = { tenantId: "acme", actorId: "sam", runId: "r1" }
const request = { ...sam, task: "Refund order 7" }

const world = () => {
  const paid: Array<number> = []
  const refund = Tool.make("refund", {
    description: "Refund",
    input: Schema.Struct({ cents: Schema.Int }),
    effect: "write",
    run: ({ cents }) => Effect.sync(() => ({ receipt: paid.push(cents) }))
  })
  return { paid, agent: Agent.make("support", { instructions: "Help.", tools: [refund] }) }
}

/** Pauses, approves and resumes. Each of the three has a new harness and provider, and they share only a file. */
const acrossRestarts = async (provider: () => Layer.Layer<Provider.Provider>) => {
  const folder = folderForTest()
  const { agent, paid } = world()
  const start = <A, E>(work: Effect.Effect<A, E, Harness.Harness | Provider.Provider>) => {
    const harness = Layer.provide(Harness.layer, SqliteStore.layer({ filename: join(folder, "runs.db") }))
    return Effect.runPromise(Effect.provide(work, [provider(), harness]))
  }
  const paused = await start(Harness.run(agent, { ...request, budget: { maxCostUsd: 1 } }))
  if (paused.status !== "waiting_for_approval") throw new Error(JSON.stringify(paused))
  await start(Harness.decide({ ...sam, actorId: "kim", pendingId: paused.pending[0]?.id ?? "", verdict: "approve" }))
  const outcome = await start(Harness.resume(agent, { ...sam, checkpointId: paused.checkpointId }))
  expect(paid).toEqual([500])
  return outcome
}

const runOnce = <Output>(
  agent: Agent.Agent<Output>,
  provider: Layer.Layer<Provider.Provider>,
  more?: Partial<RunRequest>
) =>
  Harness.run(agent, { ...request, ...more }).pipe(
    Effect.provide([provider, Layer.provide(Harness.layer, RunStore.layerMemory)]),
    Effect.runPromise
  )

describe.each([
  ["v3", createGoogleGenerativeAI],
  ["v4", createGoogle]
])("Gemini, specification %s", (version, create) => {
  const modelAt = (baseURL: string) => create({ baseURL, apiKey: "dummy" })("gemini-3-pro-preview")
  const once = (baseURL: string) => AiSdkProvider.layer(modelAt(baseURL), { retry: false })
  const call = { functionCall: { name: "refund", args: { cents: 500 } }, thoughtSignature: "call-signature" }

  it("gets its signatures back after a pause and a restart, and is priced", async () => {
    const said = { text: "One moment.", thoughtSignature: "text-signature" }
    const { baseURL, requests } = await serve(gemini([said, call], "STOP"), gemini([{ text: "Refunded" }], "STOP"))
    expect(modelAt(baseURL).specificationVersion).toBe(version)
    const outcome = await acrossRestarts(() => once(baseURL))
    expect(requests[1]?.contents).toMatchObject([
      { role: "user" },
      { role: "model", parts: [said, call] },
      { parts: [{ functionResponse: { name: "refund", response: { content: { receipt: 1 } } } }] }
    ])
    // Two calls, at $2 for a million tokens in and $12 out.
    const usage = { inputTokens: 2000, outputTokens: 200, reasoningTokens: 80, costUsd: expect.closeTo(0.0064, 8) }
    expect(outcome).toMatchObject({ status: "succeeded", output: "Refunded", usage })
  })

  it.each([
    [undefined, "truncated"],
    ["MALFORMED_FUNCTION_CALL", "server"],
    ["OTHER", "invalid_response"],
    ["SAFETY", "content_filter"]
  ])("proposes nothing from a response that ends with %s", async (finishReason, reason) => {
    const { baseURL } = await serve(gemini([call], finishReason))
    expect(await runOnce(world().agent, once(baseURL))).toMatchObject({ status: "failed", error: { reason } })
  })

  it("reads the status and the wait from a refusal, and tries again by default", async () => {
    const busy = refusal(429, "Slow down", { "retry-after-ms": "1" })
    const { baseURL } = await serve(busy, busy, gemini([{ text: "Hello" }], "STOP"))
    const error = { reason: "rate_limit", status: 429, retryAfterMillis: 1 }
    expect(await runOnce(world().agent, once(baseURL))).toMatchObject({ error })
    expect(await runOnce(world().agent, AiSdkProvider.layer(modelAt(baseURL)))).toMatchObject({ output: "Hello" })
  })

  it("sends an image's data, and downloads none that the model cannot fetch", async () => {
    const { baseURL, requests } = await serve(gemini([{ text: "Seen" }], "STOP"))
    const image = { type: "image", mediaType: "image/png" } as const
    await runOnce(world().agent, once(baseURL), { attachments: [{ ...image, data: "AAAA" }] })
    expect(requests[0]?.contents).toMatchObject([{ parts: [{}, { inlineData: { data: "AAAA" } }] }])
    const byUrl = await runOnce(world().agent, once(baseURL), { attachments: [{ ...image, url: `${baseURL}/a.png` }] })
    expect(byUrl).toMatchObject({ error: { reason: "invalid_request", message: expect.stringContaining("by URL") } })
    expect(requests).toHaveLength(1)
  })

  it("is held to the output schema natively when the agent has no tools", async () => {
    const { baseURL, requests } = await serve(gemini([{ text: '{"cents":5}' }], "STOP"))
    const agent = Agent.make("sum", { instructions: "Add.", output: Schema.Struct({ cents: Schema.Int }) })
    expect(await runOnce(agent, once(baseURL))).toMatchObject({ output: { cents: 5 } })
    expect(requests[0]).toMatchObject({ generationConfig: { responseMimeType: "application/json" } })
  })
})

describe.each([
  ["v3", createAmazonBedrock],
  ["v4", createBedrock5]
])("Bedrock, specification %s", (version, create) => {
  const modelAt = (baseURL: string) =>
    create({ baseURL, region: "us-east-1", apiKey: "dummy" })("us.anthropic.claude-sonnet-4-5-20250929-v1:0")
  const delta = (contentBlockIndex: number, delta: object) =>
    ["contentBlockDelta", { contentBlockIndex, delta }] as const
  const stop = (contentBlockIndex: number) => ["contentBlockStop", { contentBlockIndex }] as const
  const ending = (stopReason: string) =>
    [
      ["messageStop", { stopReason }],
      ["metadata", { usage: { inputTokens: 100, outputTokens: 10, totalTokens: 1010, cacheReadInputTokens: 900 } }]
    ] as const
  const done = bedrock(delta(0, { text: "Refunded" }), stop(0), ...ending("end_turn"))

  it("gets its signed and its redacted reasoning back after a pause and a restart", async () => {
    const toolUse = { toolUseId: "tooluse_1", name: "refund" }
    const first = bedrock(
      delta(0, { reasoningContent: { text: "It is " } }),
      delta(0, { reasoningContent: { text: "due." } }),
      delta(0, { reasoningContent: { signature: "reasoning-signature" } }),
      stop(0),
      delta(1, { reasoningContent: { data: "redacted-data" } }),
      stop(1),
      ["contentBlockStart", { contentBlockIndex: 2, start: { toolUse } }],
      delta(2, { toolUse: { input: '{"cents":' } }),
      delta(2, { toolUse: { input: "500}" } }),
      stop(2),
      ...ending("tool_use")
    )
    const { baseURL, requests } = await serve(first, done)
    expect(modelAt(baseURL).specificationVersion).toBe(version)
    const outcome = await acrossRestarts(() => AiSdkProvider.layer(modelAt(baseURL)))
    const content = [
      { reasoningContent: { reasoningText: { text: "It is due.", signature: "reasoning-signature" } } },
      { reasoningContent: { redactedReasoning: { data: "redacted-data" } } },
      { toolUse: { ...toolUse, input: { cents: 500 } } }
    ]
    expect(requests[1]?.messages).toMatchObject([{ role: "user" }, { role: "assistant", content }, { role: "user" }])
    expect(outcome).toMatchObject({ output: "Refunded", usage: { inputTokens: 2000, cachedInputTokens: 1800 } })
  })

  it("keeps a thinking budget within the output cap", async () => {
    const { baseURL, requests } = await serve(done)
    const providerOptions = { bedrock: { reasoningConfig: { type: "enabled", budgetTokens: 2000 } } }
    const provider = AiSdkProvider.layer(modelAt(baseURL), { providerOptions })
    await runOnce(world().agent, provider, { budget: { maxOutputTokens: 5000 } })
    expect(requests[0]).toMatchObject({ inferenceConfig: { maxTokens: 5000 } })
  })
})

it.each([
  ["google/gemini-3-pro-preview", /give the model itself/],
  [{ specificationVersion: "v2", doStream: () => {} }, /v2, and must be v3 or v4/]
])("refuses %j as a model", (model, fault) => {
  expect(() => AiSdkProvider.layer(model as never)).toThrow(fault)
})

it("ends an answer that has no end, and cancels its stream", async () => {
  const cancel = vi.fn()
  const piece = { type: "text-delta", id: "1", delta: "x".repeat(1 << 20) }
  const stream = new ReadableStream({
    pull: (controller) => controller.enqueue(piece),
    cancel
  })
  const model = {
    specificationVersion: "v4",
    provider: "own",
    modelId: "m",
    doStream: async () => ({ stream })
  } as const
  const answer = AiSdkProvider.adapter(model)({ prompt: [], tools: [] }, { signal: new AbortController().signal })
  await expect(answer).rejects.toMatchObject({ reason: "invalid_response", retryable: false })
  expect(cancel).toHaveBeenCalledOnce()
})

it.each([
  ["openai.responses", { unified: "tool-calls", raw: "max_tool_calls" }, "invalid_response"],
  ["azure.responses", { unified: "tool-calls", raw: "server_error" }, "invalid_response"],
  ["openai.responses", { unified: "tool-calls" }, "tool-calls"],
  ["openai.chat", { unified: "tool-calls", raw: "tool_calls" }, "tool-calls"],
  ["own", "length", "length"],
  ["own", "tool-calls", "tool-calls"],
  ["own", "unknown", "truncated"],
  ["own", { raw: "cut" }, "invalid_response"]
])("a call from %s that ends with %j counts as %s", async (provider, finishReason, expected) => {
  const call = { type: "tool-call", toolCallId: "1", toolName: "refund", input: "{}" }
  const stream = simulateReadableStream({ chunks: [call, { type: "finish", finishReason }] })
  const model = { specificationVersion: "v3", provider, modelId: "m", doStream: async () => ({ stream }) } as const
  const answer = AiSdkProvider.adapter(model)({ prompt: [], tools: [] }, { signal: new AbortController().signal })
  expect(await answer.catch(({ reason }) => ({ finishReason: reason }))).toMatchObject({ finishReason: expected })
})
