import { it } from "@effect/vitest"
import { Agent, hostedMcpTool, OpenAIChatCompletionsModel, OpenAIProvider, OpenAIResponsesModel } from "@openai/agents"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Schema from "effect/Schema"
import { Harness, Policy, Tool } from "effect-harness"
import { expect } from "vitest"
import { call, clientFor, sam, world } from "./support.js"

it.scopedLive("each of the SDK's retries is a step", () =>
  Effect.gen(function* () {
    const retry = { maxRetries: 1, policy: () => ({ retry: true, delayMs: 0 }) }
    const { run, journal } = yield* world([({ attempt }) => (attempt === 0 ? { error: "overloaded" } : "Done")], {
      runConfig: { modelSettings: { retry } }
    })
    expect(yield* run()).toMatchObject({ status: "succeeded", usage: { steps: 2 } })
    expect((yield* journal).find(({ kind }) => kind === "model.failed").data.error.reason).toBe("overloaded")
  })
)

it.scopedLive.each([
  { tools: [], status: "succeeded" },
  { tools: [hostedMcpTool({ serverLabel: "bank", serverUrl: "https://mcp.invalid" })], status: "failed" }
])("with $tools.length hosted MCP tools, a client that retries leaves a broken run $status", ({ tools, status }) =>
  Effect.gen(function* () {
    const { run } = yield* world([({ attempt }) => (attempt === 0 ? { error: "server" } : "Done")], (url) => ({
      agent: new Agent({ name: "Desk", tools }),
      runConfig: { modelProvider: new OpenAIProvider({ openAIClient: clientFor(url).withOptions({ maxRetries: 2 }) }) }
    }))
    expect(yield* run()).toMatchObject({ status })
  })
)

it.scopedLive("the SDK's own timeout fails the run as a timeout", () =>
  Effect.gen(function* () {
    const { run } = yield* world([{ hang: true }], { runConfig: { modelSettings: { timeoutMs: 100 } } })
    expect((yield* run()).error).toMatchObject({ _tag: "ModelError", reason: "timeout" })
  })
)

it.scopedLive("a refused key fails the run as a ModelError that does not hold it", () =>
  Effect.gen(function* () {
    const error = { reason: "auth", message: "Incorrect API key provided: sk-live-123456789" }
    const { run, journal } = yield* world([{ error }], {})
    expect((yield* run()).error).toMatchObject({ _tag: "ModelError", reason: "auth", status: 401 })
    expect(JSON.stringify(yield* journal)).not.toContain("123456789")
  })
)

it.scopedLive("usage that the server omits is estimated", () =>
  Effect.gen(function* () {
    const { usage } = yield* (yield* world([{ text: "Done", usage: null }], {})).run()
    expect(usage.estimated).toBe(true)
    expect(usage.inputTokens).toBeGreaterThan(0)
  })
)

it.scopedLive("a response cut off by the budget's cap is charged, and limits the run", () =>
  Effect.gen(function* () {
    const cut = { text: "The refund", finishReason: "length", usage: { inputTokens: 20, outputTokens: 100 } }
    const { run } = yield* world([cut], {}, { budget: { maxOutputTokens: 100 } })
    expect(yield* run()).toMatchObject({ stopReason: "max_output_tokens", usage: { totalTokens: 120 } })
  })
)

it.scopedLive("the cap goes in the field that the model takes, over any that providerData sets", () =>
  Effect.gen(function* () {
    const budget = { maxOutputTokens: 500 }
    const raw = yield* world(["Done"], { runConfig: { modelSettings: { providerData: { max_output_tokens: 9e3 } } } })
    yield* raw.run({ budget })
    expect(raw.server.requests[0].body.max_output_tokens).toBe(500)

    const chat = yield* world(["Done"], (url) => ({
      runConfig: { modelProvider: new OpenAIProvider({ openAIClient: clientFor(url), useResponses: false }) }
    }))
    yield* chat.run({ budget })
    expect(chat.server.requests[0].body).toMatchObject({ max_completion_tokens: 500 })
    expect(chat.server.requests[0].body).not.toHaveProperty("max_tokens")
  })
)

it.scopedLive("a cost cap works for a named model, and is refused up front for a Model object", () =>
  Effect.gen(function* () {
    const budget = { maxCostUsd: 1 }
    expect((yield* (yield* world(["Done"], {})).run({ budget })).usage.costUsd).toBeGreaterThan(0)
    const { run } = yield* world(["Done"], (url) => ({
      agent: new Agent({ name: "Desk", model: new OpenAIResponsesModel(clientFor(url), "gpt-5-mini") })
    }))
    expect((yield* Effect.flip(run({ budget })))._tag).toBe("PriceUnknown")
  })
)

it.scopedLive("a call id that the model repeats runs each call, past the SDK's ten turns", () =>
  Effect.gen(function* () {
    const { run, refunds } = yield* world(
      ({ turn }) => (turn < 12 ? { calls: [{ id: "call_0", name: "refund", input: { order: "A1" } }] } : "Done"),
      {},
      { policy: { refund: Policy.allow }, budget: { maxSteps: 20 } }
    )
    expect((yield* run()).status).toBe("succeeded")
    expect(refunds).toHaveLength(12)
  })
)

it.scopedLive("a run that was interrupted after a handoff recovers from the journal alone", () =>
  Effect.gen(function* () {
    let attempts = 0
    const started = yield* Effect.makeLatch()
    const lookup = Tool.make("lookup", {
      description: "Looks up",
      input: Schema.Struct({}),
      effect: "read",
      run: () => (attempts++ === 0 ? Effect.andThen(started.open, Effect.never) : Effect.succeed("found"))
    })
    const { agent, run, on, asked } = yield* world(
      [call("transfer_to_Billing"), call("lookup"), "Done"],
      { agent: new Agent({ name: "Triage", handoffs: [new Agent({ name: "Billing" })] }) },
      { tools: [lookup] }
    )
    const running = yield* Effect.fork(run())
    yield* started.await
    yield* Fiber.interrupt(running)
    expect(yield* on(Harness.recover(agent, { ...sam, force: true }))).toMatchObject({ output: "Done" })
    expect(asked.map(({ tools }) => tools)).toEqual([["lookup", "transfer_to_Billing"], ["lookup"], ["lookup"]])
  })
)

for (const [ending, reason] of [
  [{ finish_reason: "tool_calls", native_finish_reason: "length" }, "length"],
  [{ finish_reason: "error" }, "server"]
]) {
  it.scopedLive(`a chat response that ends with ${JSON.stringify(ending)} runs no tool`, () =>
    Effect.gen(function* () {
      const tool_calls = [
        { index: 0, id: "a", type: "function", function: { name: "refund", arguments: '{"order":"A"}' } }
      ]
      const message = { role: "assistant", tool_calls }
      const body = { id: "c", choices: [{ index: 0, message, delta: message, ...ending }] }
      for (const stream of [true, false]) {
        const fetch = async () => (stream ? new Response(`data: ${JSON.stringify(body)}\n\n`) : Response.json(body))
        const { run, refunds } = yield* world(
          [],
          (url) => {
            const model = new OpenAIChatCompletionsModel(clientFor(url).withOptions({ fetch }), "m")
            return { stream, agent: new Agent({ name: "Desk", model }) }
          },
          { policy: { refund: Policy.allow }, budget: { maxSteps: 2 } }
        )
        expect(yield* run()).toMatchObject({ status: "failed", error: { reason } })
        expect(refunds).toEqual([])
      }
    })
  )
}
