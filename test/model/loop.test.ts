import { describe, expect, it } from "@effect/vitest"
import { Chunk, Context, Effect, Layer, Stream } from "effect"
import { Harness, Model, Provider } from "effect-harness"
import type { ModelAdapter, ModelCall } from "effect-harness/model/adapters"
import { FakeProvider } from "effect-harness/testing"
import { lookup, makeWorld, refund, request } from "./world.js"

/** An adapter as plain JavaScript might write it: it gives these answers in turn, and keeps its calls. */
const answering = (...answers: Array<unknown>) => {
  const calls: Array<ModelCall> = []
  const adapter: ModelAdapter = async (call) => answers[calls.push(call) - 1] as string
  return { calls, adapter, layer: Provider.layerModel(adapter) }
}

const call = (id: string, order: string) => ({ type: "tool-call", id, ...lookup(order) })

describe("an adapter's answer", () => {
  const malformed: Array<[unknown, string]> = [
    [undefined, "got undefined"],
    [null, "got null"],
    [[{ type: "text", text: "Hi" }], "got an array"],
    [{ text: "Hi" }, "output"],
    [{ output: [{ type: "text" }] }, "output.0"],
    [{ output: [], usage: { inputTokens: -1 } }, "usage"],
    [{ output: [{ type: "tool-call", id: "a", name: "lookup", input: { order: Number.NaN } }] }, "input"],
    [{ type: "deferred", reference: () => 1 }, "reference"]
  ]
  for (const [answer, cause] of malformed) {
    it.scoped(`of a bad shape fails the run, and names ${cause}`, () =>
      Effect.gen(function* () {
        const world = yield* makeWorld()
        const error = { reason: "invalid_response", message: expect.stringContaining(cause) }
        expect(yield* world.run(answering(answer).layer)).toMatchObject({ status: "failed", error })
        expect(yield* world.kinds("model")).toEqual(["model.started", "model.failed"])
      })
    )
  }

  it.scoped("with empty and repeated ids gets unique ones, and each call its own result", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const model = answering(
        { output: [call("", "A"), call("x", "B"), call("x", "C"), call("call_0_0", "D")] },
        "Done"
      )
      expect(yield* world.run(model.layer)).toMatchObject({ status: "succeeded", output: "Done" })
      const ids = ["call_0_0_", "x", "call_0_2", "call_0_0"].map((id) => ({ id }))
      expect(model.calls[1]?.prompt.slice(2)).toMatchObject([{ content: ids }, { content: ids }])
      expect(world.ran).toHaveLength(4)
    })
  )

  it.scoped("with input nested 10,000 deep gets an error result, and the run goes on", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const input = { order: "A1", deep: JSON.parse("[".repeat(10_000) + "]".repeat(10_000)) }
      const model = answering({ output: [{ ...call("a", "A1"), input }] }, "Sorry")
      expect(yield* world.run(model.layer)).toMatchObject({ status: "succeeded" })
      expect(model.calls[1]?.prompt.at(-1)).toMatchObject({ content: [{ result: { status: "failed" } }] })
      expect(world.ran).toEqual([])
    })
  )

  it.scoped("goes on or ends by its calls, whatever its finish reason says", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const script = [
        { calls: [lookup()], finishReason: "stop" },
        { text: "Done", finishReason: "tool-calls" }
      ] as const
      expect(yield* world.run(FakeProvider.layer(script))).toMatchObject({ output: "Done" })
      expect(world.ran).toEqual(["lookup A1"])
    })
  )

  for (const [finishReason, reason] of [
    ["length", "length"],
    ["refusal", "refusal"],
    ["content-filter", "content_filter"]
  ] as const) {
    it.scoped(`cut off by ${finishReason} is charged, and none of its calls is proposed`, () =>
      Effect.gen(function* () {
        const world = yield* makeWorld()
        const outcome = yield* world.run(FakeProvider.layer([{ calls: [lookup()], finishReason }]))
        expect(outcome).toMatchObject({ status: "failed", error: { reason }, usage: { totalTokens: 15 } })
        expect(yield* world.kinds("tool")).toEqual([])
      })
    )
  }

  it.scoped("that holds a refusal is not a success", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const outcome = yield* world.run(answering({ output: [{ type: "refusal", text: "No." }] }).layer)
      expect(outcome).toMatchObject({ error: { reason: "refusal", message: "No." } })
    })
  )
})

it.scoped("a key in what an adapter throws reaches neither outcome nor journal", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const outcome = yield* world.run(
      Provider.layerModel(() => {
        throw new Error("Rejected sk-dummy-1234567890")
      })
    )
    expect(outcome).toMatchObject({ error: { _tag: "ModelError", message: "Rejected [redacted]" } })
    expect(JSON.stringify(yield* world.journal())).not.toContain("1234567890")
  })
)

it.scoped("a paused turn goes back as the last message, a bounded number of times", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const pause = { output: [{ type: "text", text: "Searching" }], finishReason: "pause" }
    const once = answering(pause, "Found")
    expect(yield* world.run(once.layer)).toMatchObject({ output: "Found" })
    expect(once.calls[1]?.prompt.at(-1)?.role).toBe("assistant")
    const endless = yield* world.run(answering(...Array(50).fill(pause)).layer, { runId: "r2" })
    expect(endless).toMatchObject({ status: "failed", error: { reason: "invalid_response" }, usage: { steps: 9 } })
  })
)

it.scoped("messages are the same objects from step to step, and an earlier prompt never grows", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const model = answering({ output: [call("a", "A")] }, { output: [call("a", "B")] }, "Done")
    yield* world.run(model.layer)
    expect(model.calls.map(({ prompt }) => prompt.length)).toEqual([2, 4, 6])
    for (const [index, message] of model.calls[1]?.prompt.entries() ?? []) {
      expect(model.calls[2]?.prompt[index]).toBe(message)
    }
  })
)

it.scoped("the call carries the settings, with the cap lowered to what the budget has left", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const { adapter, calls } = answering(
      { output: [call("a", "A")], usage: { inputTokens: 1, outputTokens: 400 } },
      "Done"
    )
    const model = { id: "m", controls: { maxOutputTokens: 500, temperature: 0 }, config: { seed: 1 } }
    yield* world.run(Provider.layerModel(adapter, { model }), { sessionId: "s", budget: { maxOutputTokens: 700 } })
    expect(calls).toMatchObject([
      { model, sessionId: expect.stringMatching(/^[0-9a-f]{32}$/) },
      { model: { ...model, controls: { maxOutputTokens: 300, temperature: 0 } } }
    ])
  })
)

it.scoped("a delta sent after its call has ended is dropped", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    let late = () => {}
    const adapter: ModelAdapter = async ({ prompt }, { onDeltas }) => {
      late()
      onDeltas?.([{ kind: "text.delta", text: "on time" }])
      late = () => onDeltas?.([{ kind: "text.delta", text: "late" }])
      return prompt.length > 2 ? "Done" : { output: [{ type: "tool-call", id: "a", ...lookup() }] }
    }
    const items = yield* Stream.runCollect(Harness.stream(world.agent, request)).pipe(
      world.on(Provider.layerModel(adapter))
    )
    expect(Chunk.toArray(items).flatMap((item) => ("text" in item ? [item.text] : []))).toEqual(["on time", "on time"])
  })
)

it.scoped("a settled deferred call with tool calls goes through policy, with no second model call for it", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const provider = FakeProvider.layer([{ deferred: { job: 7 } }, "Refunded"])
    const parked = yield* world.run(provider)
    expect(parked).toMatchObject({ pending: [{ kind: "deferred_model", reference: { job: 7 } }] })
    yield* world.settle(parked, { candidate: { output: [{ type: "tool-call", id: "a", ...refund() }] } })
    const asking = yield* world.resume(provider, parked)
    expect(asking).toMatchObject({ pending: [{ kind: "approval", tool: "refund" }] })
    yield* world.decide(asking)
    expect(yield* world.resume(provider, asking)).toMatchObject({ output: "Refunded", usage: { steps: 2 } })
    expect(world.ran).toEqual(["refund A1"])
  })
)

describe("Model.fromStream", () => {
  class Greeting extends Context.Tag("Greeting")<Greeting, string>() {}

  it.scoped("sees the Layer's services and the run's span", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const traced = Effect.map(Effect.all([Greeting, Effect.currentSpan]), ([word, span]) => `${word} ${span.traceId}`)
      const layer = Layer.provide(Provider.layerModel(Model.fromStream(() => traced)), Layer.succeed(Greeting, "Hello"))
      const span = yield* Effect.makeSpanScoped("caller")
      const outcome = yield* Harness.run(world.agent, request).pipe(Effect.withParentSpan(span), world.on(layer))
      expect(outcome).toMatchObject({ output: `Hello ${span.traceId}` })
    })
  )

  const broken = {
    truncated: Stream.make({ kind: "text.delta", text: "Half" } as const),
    invalid_response: Stream.make("One", "Two"),
    unknown: Stream.concat(Stream.make("Whole"), Stream.dieMessage("A bug"))
  }
  for (const [reason, stream] of Object.entries(broken)) {
    it.scoped(`fails as ${reason} unless it ends well with one answer`, () =>
      Effect.gen(function* () {
        const world = yield* makeWorld()
        const outcome = yield* world.run(Provider.layerModel(Model.fromStream(() => stream)))
        expect(outcome).toMatchObject({ status: "failed", error: { reason } })
      })
    )
  }
})
