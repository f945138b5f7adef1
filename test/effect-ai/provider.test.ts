import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Agent, Harness, Tool } from "effect-harness"
import { Conformance, FakeProvider, LoopbackServer } from "effect-harness/testing"
import { lookup, makeWorld, refund, request } from "../model/world.js"
import { bridges, onOpenAi } from "./languageModels.js"

for (const [name, bridge] of Object.entries(bridges)) {
  const checks = await Conformance.checks({ provider: ({ url }) => bridge(url) })

  describe(name, () => {
    for (const check of checks) it(check.name, check.run)

    it.scopedLive("a tool's JSON Schema goes out as it is", () =>
      Effect.gen(function* () {
        const world = yield* makeWorld()
        const server = yield* LoopbackServer.make(["Done"])
        yield* world.run(bridge(server.url))
        const schema = world.tools[0]?.spec.inputSchema
        expect(server.requests[0]?.body.tools).toMatchObject([
          { [name === "openai" ? "parameters" : "input_schema"]: schema },
          {}
        ])
      })
    )

    /** Runs an agent whose one tool is a read, and gives the last request. */
    const reading = (rawInput: string, run: (input: unknown) => unknown) =>
      Effect.gen(function* () {
        const world = yield* makeWorld()
        const server = yield* LoopbackServer.make([{ calls: [{ name: "scan", rawInput }] }, "Done"])
        const inputSchema = { type: "object" }
        const scan = Tool.fromJsonSchema("scan", {
          description: "Scans",
          inputSchema,
          effect: "read",
          run: async (input) => run(input)
        })
        const agent = Agent.make("clerk", { instructions: "Scan.", tools: [scan] })
        const provider = name === "openai" ? onOpenAi(server.url) : bridge(server.url)
        expect((yield* Harness.run(agent, request).pipe(world.on(provider))).status).toBe("succeeded")
        return JSON.stringify(server.requests[1]?.body)
      })

    it.scopedLive("a long integer runs only if it is exact", () =>
      Effect.gen(function* () {
        const ran: Array<unknown> = []
        expect(yield* reading('{"id":9007199254740993123}', (input) => ran.push(input))).toContain(
          "9007199254740993123"
        )
        yield* reading('{"id":9007199254740991}', (input) => ran.push(input))
        expect(ran).toEqual([{ id: Number.MAX_SAFE_INTEGER }])
      })
    )

    it.scopedLive("a result's image is shown as one, and a file that cannot be is named", () =>
      Effect.gen(function* () {
        const sent = yield* reading("{}", () =>
          Tool.withAttachments("Scanned", [
            { type: "image", mediaType: "image/png", data: "iVBORw0KGgo=" },
            { type: "file", mediaType: "application/zip", data: "UEs=", filename: "all.zip" }
          ])
        )
        expect(sent).toMatch(/Scanned.*all\.zip.*"type":"(input_)?image".*iVBORw0KGgo=/)
      })
    )

    it.scopedLive("cached input counts as input", () =>
      Effect.gen(function* () {
        const world = yield* makeWorld()
        const usage = { inputTokens: 900, cachedInputTokens: 700, cacheWriteTokens: 150, outputTokens: 5 }
        const server = yield* LoopbackServer.make([{ text: "Done", usage }])
        expect(yield* world.run(bridge(server.url))).toMatchObject({
          usage: { inputTokens: 900, cachedInputTokens: 700 }
        })
      })
    )

    it.scopedLive("an HTTP error keeps its reason, retry-after and request id, and loses its key", () =>
      Effect.gen(function* () {
        const world = yield* makeWorld()
        const error = { reason: "rate_limit", message: "Slow down, sk-dummy-12345", retryAfterMillis: 1_500 } as const
        const server = yield* LoopbackServer.make([{ error }])
        expect(yield* world.run(bridge(server.url))).toMatchObject({
          error: {
            ...error,
            message: "Slow down, [redacted]",
            retryable: true,
            requestId: expect.stringMatching(/^req_/)
          }
        })
      })
    )

    it.scopedLive("a refusal is not a success", () =>
      Effect.gen(function* () {
        const world = yield* makeWorld()
        const server = yield* LoopbackServer.make([{ refusal: "No." }])
        expect(yield* world.run(bridge(server.url))).toMatchObject({
          error: { reason: name === "openai" ? "refusal" : "content_filter" }
        })
      })
    )

    it.scopedLive("takes over a run whose call ids its server would refuse", () =>
      Effect.gen(function* () {
        const world = yield* makeWorld()
        const id = `a:${"b".repeat(80)}`
        const paused = yield* world.run(
          FakeProvider.layer([{ calls: [{ ...lookup(), id }] }, { calls: [{ ...refund(), id }] }])
        )
        yield* world.decide(paused)
        const server = yield* LoopbackServer.make(() => "Refunded")
        expect(yield* world.resume(bridge(server.url), paused, true)).toMatchObject({ output: "Refunded" })
      })
    )
  })
}
