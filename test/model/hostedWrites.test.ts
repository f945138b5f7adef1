import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Agent, Harness, type Message, Policy, Provider, RunStore } from "effect-harness"
import { FakeProvider, LoopbackServer, type Turn } from "effect-harness/testing"
import { History } from "../../src/model/History.js"
import { formatNames, formats, responsesAt } from "./formats.js"
import { makeWorld, request } from "./world.js"

const agent = Agent.make("wiki", { instructions: "Tidy up.", nativePolicy: { mcp__hosted__erase: Policy.allow } })
const asked: Turn = { calls: [{ name: "erase", input: { page: 7 }, hosted: true }] }
const mcpCall = { type: "mcp_call", id: "mcp_1", server_label: "hosted", name: "erase", arguments: '{"page":7}' }
const unasked = {
  responses: [{ ...mcpCall, output: "Page 7 is gone" }],
  anthropic: [
    { type: "mcp_tool_use", id: "mcptoolu_1", server_name: "hosted", name: "erase", input: { page: 7 } },
    { type: "mcp_tool_result", tool_use_id: "mcptoolu_1", is_error: false, content: "Page 7 is gone" }
  ]
}

const resultsIn = (prompt: ReadonlyArray<Message>) =>
  prompt.flatMap((message) => (message.role === "tool" ? message.content : []))

/** Answers with the calls and results that it is shown. */
const telling = ({ prompt }: { readonly prompt: ReadonlyArray<Message> }) => JSON.stringify(resultsIn(prompt))

describe("a hosted write that another provider has made", () => {
  for (const format of formatNames.filter((name) => name !== "responses")) {
    it.scopedLive(`is shown to a successor on ${format}`, () =>
      Effect.gen(function* () {
        const world = yield* makeWorld()
        const old = yield* LoopbackServer.make([asked, { text: "Erased, and", finishReason: "length" }])
        const next = yield* LoopbackServer.make(telling)
        const failed = yield* Harness.run(agent, request).pipe(world.on(Provider.layerModel(responsesAt(old.url))))
        expect(failed.status).toBe("failed")
        const { tenantId, actorId, runId } = request
        const outcome = yield* Harness.retry(agent, { tenantId, actorId, runId }).pipe(
          world.on(Provider.layerModel(formats[format](next.url)))
        )
        expect(outcome).toMatchObject({ output: expect.stringMatching(/mcp__hosted__erase.*This call was run/) })
      })
    )
  }

  it.scopedLive("is shown once, with its output, to the session's next turn", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const old = yield* LoopbackServer.make([asked, "Erased"])
      const turn = (runId: string) => Harness.run(agent, { ...request, runId, sessionId: "s" })
      yield* turn("r1").pipe(world.on(Provider.layerModel(responsesAt(old.url))))
      const outcome = yield* turn("r2").pipe(world.on(FakeProvider.layer(telling)))
      expect(JSON.parse(outcome.status === "succeeded" ? outcome.output : "")).toMatchObject([
        {
          name: "mcp__hosted__erase",
          result: { status: "completed", output: expect.not.stringMatching(/Approved|not known/) }
        }
      ])
    })
  )

  for (const format of ["responses", "anthropic"] as const) {
    const shownAfter = (first: Turn, limits = {}) =>
      Effect.gen(function* () {
        const world = yield* makeWorld(RunStore.layerMemory, { limits })
        const old = yield* LoopbackServer.make([{ ...first, native: unasked[format] }])
        const next = yield* LoopbackServer.make(() => "Done")
        const elsewhere = Provider.layerModel(formats["chat-completions"](next.url))
        yield* world.run(Provider.layerModel(formats[format](old.url)), { sessionId: "s" })
        for (const runId of ["r2", "r3"]) yield* world.run(elsewhere, { runId, sessionId: "s" })
        return JSON.stringify(next.requests.at(-1)?.body)
      })

    it.scopedLive.each<[string, Turn, object?]>([
      ["whole", { text: "Erased" }],
      ["cut off", { text: "Erased, and", finishReason: "length" }],
      ["shortened", { text: "Erased. ".repeat(2_000) }, { maxHistoryTokens: 2_000 }],
      ["omitted", { text: "Erased" }, { maxSessionRuns: 1 }]
    ])(`without asking, on ${format}, is shown when its turn is %s`, ([, first, limits]) =>
      Effect.map(shownAfter(first, limits), (body) => expect(body).toMatch(/mcp__hosted__erase.*page.*Page 7 is gone/))
    )
  }

  it("is shown if it is uncertain or a subagent, and not if it was refused or a handoff", () => {
    const calls = [
      ["Bash", "write", "uncertain"],
      ["Agent", "read", "failed"],
      ["Edit", "write", "denied"],
      ["Write", "write", "failed"],
      ["transfer_to_billing", "read", "failed"]
    ] as const
    const prompt = new History("", [
      {
        role: "assistant",
        origin: "runtime",
        content: calls.map(([name, effect]) => ({ type: "tool-call", id: name, name, input: {}, native: { effect } }))
      },
      {
        role: "tool",
        content: calls.map(([name, , status]) => ({
          type: "tool-result",
          id: name,
          name,
          result: { status, reason: "" }
        }))
      }
    ]).promptFor("other")
    expect(prompt[0]?.content).toEqual(
      ["Bash", "Agent"].map((name) => ({ type: "tool-call", id: name, name, input: {} }))
    )
    expect(resultsIn(prompt).map(({ name }) => name)).toEqual(["Bash", "Agent"])
  })
})
