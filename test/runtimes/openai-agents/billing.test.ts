import { it } from "@effect/vitest"
import { Agent, run as runNative, webSearchTool } from "@openai/agents"
import * as Effect from "effect/Effect"
import { Harness, Provider } from "effect-harness"
import { expect } from "vitest"
import { overheard } from "../overheard.js"
import { call, instructionsIn, providerFor, sam, world } from "./support.js"

const capped = { budget: { maxOutputTokens: 300 } }

it.scopedLive("the calls of a guardrail, an agent and its subagent each carry what is left of the budget", () =>
  Effect.gen(function* () {
    const clerk = new Agent({ name: "Clerk", instructions: "Dig.", model: "gpt-5-nano" })
    const execute = async ({ context }) => ({
      tripwireTriggered: false,
      outputInfo: (await runNative(clerk, "A1", { context })).finalOutput
    })
    const tools = [clerk.asTool({ toolName: "ask" })]
    const { run, asked } = yield* world(
      (question) =>
        instructionsIn(question) === "Dig." ? "Found" : [call("ask", { input: "A1" }), "Done"][question.turn],
      {
        agent: new Agent({ name: "Desk", tools, inputGuardrails: [{ name: "topic", execute }] }),
        nativeEffects: { ask: "read" }
      },
      capped
    )
    yield* run()
    expect(asked.map(({ maxOutputTokens }) => maxOutputTokens)).toEqual([300, 295, 290, 285])
  })
)

for (const [useResponses, modelSettings, sent] of [
  [true, { maxTokens: 40 }, { max_output_tokens: 40 }],
  [true, { providerData: { max_output_tokens: 9_000 } }, { max_output_tokens: 300 }],
  [true, { providerData: { extra_body: { max_output_tokens: 9_000 } } }, { max_output_tokens: 300 }],
  [true, { providerData: { extraBody: { max_output_tokens: 40 } } }, { max_output_tokens: 40 }],
  [false, {}, { max_completion_tokens: 300 }],
  [false, { providerData: { max_completion_tokens: 9_000 } }, { max_completion_tokens: 300 }]
] as const) {
  it.scopedLive(`a budget of 300 tokens and ${JSON.stringify(modelSettings)} send ${JSON.stringify(sent)}`, () =>
    Effect.gen(function* () {
      const { agent, harness, server } = yield* world(["Done"], {}, capped)
      const provider = providerFor(server.url, { runConfig: { modelSettings } }, useResponses)
      yield* Harness.run(agent, { ...sam, task: "Hello" }).pipe(Effect.provide(provider), Effect.provide(harness))
      const caps = Object.entries(server.requests[0].body).filter(([field]) => field.startsWith("max_"))
      expect(Object.fromEntries(caps)).toEqual(sent)
    })
  )
}

for (const stream of [true, false]) {
  it.scopedLive(`the vendor, tier and searches of a${stream ? " streamed" : "n unstreamed"} call are reported`, () =>
    Effect.gen(function* () {
      const search = (id) => ({
        type: "web_search_call",
        id,
        status: "completed",
        action: { type: "search", query: id }
      })
      const { agent, harness, server } = yield* world([{ native: ["ws_1", "ws_2"].map(search), text: "Done" }], {})
      const { provider, events } = overheard(
        providerFor(server.url, {
          agent: new Agent({ name: "Desk", tools: [webSearchTool()] }),
          runConfig: { modelSettings: { providerData: { service_tier: "flex" } } },
          vendor: "azure",
          allowUngatedTools: true,
          stream
        })
      )
      const billed = { model: "gpt-5-mini", vendor: "azure", serviceTier: "flex", hostedTools: ["web_search"] }
      expect((yield* Effect.provide(Provider.Provider, provider)).models).toMatchObject([billed])
      yield* Harness.run(agent, { ...sam, task: "Hello" }).pipe(Effect.provide(provider), Effect.provide(harness))
      expect(events("model.requested")).toMatchObject([billed])
      expect(events("model.completed")).toMatchObject([{ usage: { inputTokens: 10, hostedCalls: { web_search: 2 } } }])
    })
  )
}
