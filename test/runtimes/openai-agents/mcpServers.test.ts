import { it } from "@effect/vitest"
import { Agent, getAllMcpTools, MCPServerStdio, ToolGuardrailFunctionOutputFactory as Verdict } from "@openai/agents"
import * as Effect from "effect/Effect"
import { Policy } from "effect-harness"
import { expect } from "vitest"
import { call, resultsIn, world } from "./support.js"

/** Shaped like the SDK's own servers, whose `callTool` puts `isError` on the content. */
class Bank {
  readonly name = "bank"
  readonly #content = [{ type: "text", text: "The bank timed out" }]
  async listTools() {
    return [{ name: "pay", inputSchema: { type: "object", properties: {} } }]
  }
  async callTool() {
    return Object.assign(this.#content, { isError: true })
  }
  async callToolResult() {
    return { content: this.#content, isError: true }
  }
}

const paying = (settings: object, effect: "read" | "write") =>
  world(
    [call("pay"), "Done"],
    {
      agent: new Agent({ name: "Desk", mcpServers: [Object.assign(new Bank(), settings)] }),
      nativeEffects: { pay: effect }
    },
    { nativePolicy: { pay: Policy.allow } }
  )

for (const settings of [{}, { useStructuredContent: true }, { errorFunction: null }]) {
  it.scopedLive(`an error result fails a read and leaves a write uncertain, with ${JSON.stringify(settings)}`, () =>
    Effect.gen(function* () {
      const read = yield* paying(settings, "read")
      expect((yield* read.run()).status).toBe("succeeded")
      expect(resultsIn(read.asked[1])).toEqual(["Error: The bank timed out"])
      const write = yield* paying(settings, "write")
      expect((yield* write.run()).pending).toMatchObject([{ kind: "uncertain_effect", tool: "pay" }])
    })
  )
}

it.scopedLive("an error result passes the server's output guardrails", () =>
  Effect.gen(function* () {
    const toolOutputGuardrails = [
      { type: "tool_output", name: "hide", run: async () => Verdict.rejectContent("Hidden") }
    ]
    const { run, asked } = yield* paying({ toolOutputGuardrails }, "read")
    yield* run()
    expect(resultsIn(asked[1])).toEqual(["Error: Hidden"])
  })
)

it.scopedLive("an error result leaves a write uncertain when the program has converted the server's tools itself", () =>
  Effect.gen(function* () {
    const bank = Object.assign(new Bank(), { invalidateToolsCache: async () => undefined })
    const server = Object.assign(new MCPServerStdio({ command: "never-started" }), { underlying: bank })
    const tools = yield* Effect.promise(() => getAllMcpTools([server]))
    const agent = new Agent({ name: "Desk", tools })
    const { run } = yield* world([call("pay"), "Done"], { agent }, { nativePolicy: { pay: Policy.allow } })
    expect((yield* run()).pending).toMatchObject([{ kind: "uncertain_effect", tool: "pay" }])
  })
)
