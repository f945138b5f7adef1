import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Agent, Harness, Provider, RunStore } from "effect-harness"
import { LoopbackServer, type Script, type ScriptContext } from "effect-harness/testing"
import { formatNames, formats, responsesAt } from "./formats.js"
import { lookup, makeWorld, refund, request } from "./world.js"

const adapters = {
  ...formats,
  "responses with previous_response_id": (url: string) => responsesAt(url, { serverSession: "previous_response_id" })
}

/** A strict server that gives these turns in order, whatever the prompt holds, and keeps what it was asked. */
const serving = (adapter: (typeof formats)[keyof typeof formats], turns: Exclude<Script, CallableFunction>) => {
  const asked: Array<ScriptContext> = []
  const script: Script = (context) => {
    const turn = turns[asked.push(context) - 1] ?? { error: "invalid_request" }
    return typeof turn === "function" ? turn(context) : turn
  }
  return Effect.map(LoopbackServer.make(script), ({ url }) => ({ asked, provider: Provider.layerModel(adapter(url)) }))
}

const next = { runId: "r2", sessionId: "s", task: "Anything else?" }

describe.each(Object.entries(adapters))("%s", (_, adapter) => {
  it.scopedLive("after a cancelled run, a finished call keeps its result and an outstanding one gets one", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const { asked, provider } = yield* serving(adapter, [{ reasoning: "Both", calls: [lookup(), refund()] }, "No"])
      yield* world.run(provider, { sessionId: "s" })
      yield* Harness.cancel({ tenantId: "acme", runId: "r1" }).pipe(world.on(provider))
      expect(yield* world.run(provider, next)).toMatchObject({ output: "No" })
      expect(asked[1]?.results.map((result) => JSON.stringify(result))).toEqual([
        expect.stringContaining("ok"),
        expect.stringMatching(/not run|cancelled/)
      ])
      expect(world.ran).toEqual(["lookup A1"])
    })
  )

  it.scopedLive("a resume reruns no sibling, and sends all of a step's results together", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const { asked, provider } = yield* serving(adapter, [{ calls: [refund("A1"), lookup(), refund("B2")] }, "Done"])
      const paused = yield* world.run(provider)
      yield* world.decide(paused)
      expect(yield* world.resume(provider, paused)).toMatchObject({ output: "Done" })
      expect(world.ran).toEqual(["lookup A1", "refund A1", "refund B2"])
      expect(asked.map(({ results }) => results.length)).toEqual([0, 3])
    })
  )

  it.scopedLive("an id that comes again in a later turn is a new call, and needs its own approval", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const turn = { calls: [{ ...refund(), id: "call_0" }] }
      const { provider } = yield* serving(adapter, [turn, turn, "Done"])
      const first = yield* world.run(provider)
      yield* world.decide(first)
      const second = yield* world.resume(provider, first)
      expect([second.status, world.ran]).toEqual(["waiting_for_approval", ["refund A1"]])
      yield* world.decide(second)
      expect(yield* world.resume(provider, second)).toMatchObject({ output: "Done" })
      expect(world.ran).toHaveLength(2)
    })
  )
})

describe.each(formatNames)("%s", (format) => {
  it.scopedLive("trimming a session drops a turn's reasoning, calls and results together", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld(RunStore.layerMemory, { limits: { maxSessionRuns: 1 } })
      const turns = ["OLD", "NEW"].flatMap((order) => [{ reasoning: `About ${order}`, calls: [lookup(order)] }, "Fine"])
      const { asked, provider } = yield* serving(formats[format], [...turns, "Bye"])
      for (const runId of ["r0", "r1"]) yield* world.run(provider, { runId, sessionId: "s" })
      expect(yield* world.run(provider, next)).toMatchObject({ output: "Bye" })
      const prompt = asked.at(-1)?.prompt ?? []
      expect(prompt.map(({ role }) => role)).toEqual(["system", "user", "assistant", "tool", "assistant", "user"])
      expect(JSON.stringify(prompt)).toContain('"order":"NEW"')
      // Claude's thinking is bound to the turn that was dropped.
      expect(JSON.stringify(prompt).includes("About NEW")).toBe(format !== "anthropic")
      expect(JSON.stringify(prompt)).not.toContain("OLD")
    })
  )
})

describe("structured output", () => {
  const agent = Agent.make("counter", { instructions: "Count.", output: Schema.Struct({ count: Schema.Number }) })
  const remark = { type: "text", text: "Let me search." }
  const search = [
    { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: {} },
    { type: "web_search_tool_result", tool_use_id: "srvtoolu_1", content: [] }
  ]
  const commentary = { type: "message", phase: "commentary", content: [{ ...remark, type: "output_text" }] }

  for (const [format, preamble, native] of [
    ["anthropic", "a remark before a hosted call", [remark, ...search]],
    ["responses", "commentary", [commentary]]
  ] as const) {
    it.scopedLive(`is not spoilt by ${preamble}`, () =>
      Effect.gen(function* () {
        const world = yield* makeWorld()
        const { provider } = yield* serving(formats[format], [{ native, output: { count: 3 } }])
        expect(yield* Harness.run(agent, request).pipe(world.on(provider))).toMatchObject({
          output: { count: 3 },
          usage: { steps: 1 }
        })
      })
    )
  }
})
