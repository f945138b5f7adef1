import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Conformance, FakeProvider, LoopbackServer } from "effect-harness/testing"
import { lookup, makeWorld, refund } from "../model/world.js"
import { bridges } from "./languageModels.js"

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
