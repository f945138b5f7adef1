import { AiError, LanguageModel, type Response } from "@effect/ai"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { EffectAi } from "effect-harness/effect-ai"
import { lookup, makeWorld } from "../model/world.js"
import { seeingOnlyReads } from "./languageModels.js"

type Part = Response.StreamPartEncoded

/** A LanguageModel of no particular vendor, which streams these parts. */
const languageModel = (parts: ReadonlyArray<Part>, error?: AiError.AiError) =>
  LanguageModel.make({
    generateText: () => Effect.dieMessage("The bridge only streams"),
    streamText: () => (error ? Stream.fail(error) : Stream.fromIterable(parts))
  })

const streaming = (parts: ReadonlyArray<Part>, error?: AiError.AiError) =>
  Layer.provide(EffectAi.layer(), Layer.effect(LanguageModel.LanguageModel, languageModel(parts, error)))

const usage = { inputTokens: 9, outputTokens: 3, totalTokens: 12 }
const uncounted = { inputTokens: undefined, outputTokens: undefined, totalTokens: 0 }
const finish = (reason: Response.FinishReason, metadata = {}): Response.FinishPartEncoded => ({
  type: "finish",
  reason,
  usage,
  metadata
})
const byOpenAi = { openai: {} }

const opened: Array<Part> = [
  { type: "text-start", id: "t" },
  { type: "text-delta", id: "t", delta: "The refund is" }
]
const closed: Array<Part> = [...opened, { type: "text-end", id: "t" }]
const call: Part = { type: "tool-call", id: "a", name: "lookup", params: lookup().input }

const failures: Array<[string, Array<Part>, string]> = [
  ["a stream with no finish part", [...closed, call], "truncated"],
  ["a finish part that says error", [...closed, call, finish("error")], "server"],
  ["an error part", [...closed, { type: "error", error: { code: "overloaded" } }, finish("stop")], "overloaded"],
  ["OpenAI's failure in the middle of a text", [...opened, finish("stop", byOpenAi)], "server"],
  [
    "OpenAI's failure between two calls",
    [call, { type: "tool-params-start", id: "b", name: "lookup" }, finish("tool-calls", byOpenAi)],
    "server"
  ],
  ["an unknown ending after a call", [call, finish("unknown")], "invalid_response"],
  ["an unknown ending with nothing to show", [finish("other")], "invalid_response"],
  ["OpenAI's failure after a call", [call, { ...finish("tool-calls", byOpenAi), usage: uncounted }], "server"],
  ["OpenAI's failure before any output", [finish("stop", byOpenAi)], "server"],
  ["OpenAI's cut-off for a reason that the Layer does not know", [...closed, finish("unknown", byOpenAi)], "length"]
]

for (const [name, parts, reason] of failures) {
  it.scoped(`${name} runs no tool and is not a success`, () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      expect(yield* world.run(seeingOnlyReads(streaming(parts)))).toMatchObject({ status: "failed", error: { reason } })
      expect(world.ran).toEqual([])
    })
  )
}

it.scoped("another vendor's text needs no end part, and no known finish reason", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    expect(yield* world.run(streaming([...opened, finish("unknown")]))).toMatchObject({ output: "The refund is" })
  })
)

it.scoped("OpenAI is refused to an agent with a write, however well its response seems to have ended", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    expect(yield* world.run(streaming([call, finish("tool-calls", byOpenAi)]))).toMatchObject({
      error: { reason: "invalid_request", retryable: false, message: expect.stringMatching(/refund.*OpenAiProvider/) },
      usage: { totalTokens: 12 }
    })
    expect(world.ran).toEqual([])
  })
)

it.scoped("a long integer that came already parsed is refused", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const rounded: Part = { ...call, params: { order: "A1", id: 2 ** 63 } }
    yield* world.run(streaming([rounded, finish("tool-calls")]), { budget: { maxSteps: 2 } })
    expect(world.ran).toEqual([])
    expect(JSON.stringify(yield* world.journal())).toContain("digits were lost")
  })
)

for (const [vendor, metadata, billing] of [
  ["OpenAI", { openai: { serviceTier: "priority" } }, { serviceTier: "priority" }],
  [
    "Anthropic",
    { anthropic: { usage: { cache_creation_input_tokens: 7, cache_creation: { ephemeral_1h_input_tokens: 4 } } } },
    { inputTokens: 16, cacheWriteTokens: 7, oneHourCacheWriteTokens: 4 }
  ]
] as const) {
  it.effect(`what ${vendor} bills for is reported`, () =>
    Effect.gen(function* () {
      const model = EffectAi.fromLanguageModel(yield* languageModel([...closed, finish("stop", metadata)]))
      const answer = model._tag === "Single" && (yield* model.call({ prompt: [], tools: [] }, () => {}))
      expect(answer).toMatchObject({ usage: billing })
    })
  )
}

it.scoped("usage that is all zero is estimated", () =>
  Effect.gen(function* () {
    const zero = { inputTokens: 0, outputTokens: 0, totalTokens: 0 }
    const world = yield* makeWorld()
    const outcome = yield* world.run(streaming([...closed, { type: "finish", reason: "stop", usage: zero }]))
    expect(outcome.usage.estimated).toBe(true)
  })
)

for (const Failure of [AiError.MalformedInput, AiError.MalformedOutput, AiError.UnknownError]) {
  it.scoped(`${Failure.name} does not quote a key`, () =>
    Effect.gen(function* () {
      const error = new Failure({ module: "Acme", method: "streamText", description: "Sent sk-live-123456789" })
      const outcome = JSON.stringify(yield* (yield* makeWorld()).run(streaming([], error)))
      expect(outcome).toContain("Sent [redacted]")
      expect(outcome).not.toContain("123456789")
    })
  )
}
