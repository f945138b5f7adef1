import { Effect, Stream } from "effect"
import { Model } from "effect-harness"
import OpenAI from "openai"
import { describe, expect, it } from "vitest"
import { withShortError } from "../../src/wire/errorBody.js"
import { type Api, adapters, apis, ask, chunk, failure, frame, hello, iterable, read } from "./support.js"

const MEGABYTE = 1024 * 1024
const piece = "x".repeat(16_000)

/** A response that never ends, and how much of it was read. */
const endless = (opening: string, repeated: string, status = 200) => {
  const seen = { bytes: 0, cancelled: false }
  const bytes = new TextEncoder().encode(repeated)
  const body = new ReadableStream({
    start: (controller) => controller.enqueue(new TextEncoder().encode(opening)),
    pull: (controller) => {
      seen.bytes += bytes.length
      controller.enqueue(bytes)
    },
    cancel: () => {
      seen.cancelled = true
    }
  })
  return { response: new Response(body, { status }), seen }
}

/** One call under a `maxEventBytes` of a megabyte. */
const called = (model: Model.Model) =>
  Effect.runPromise(Effect.merge(model.call(hello, () => {}, { maxEventBytes: MEGABYTE })))

const answering = (api: Api, sent: unknown, options = {}) =>
  called(Model.fromAdapter(adapters[api]({ send: async () => sent, ...options })))

const tooLarge = { reason: "invalid_response", retryable: false, message: expect.stringContaining("maxEventBytes") }

const block = (content_block: object) => [{ type: "content_block_start", index: 0, content_block }]
const growing = (delta: object) => ({ type: "content_block_delta", index: 0, delta })
const item = (item: object) => [{ type: "response.output_item.added", output_index: 0, item }]
const delta = (name: string, delta = piece) => ({ type: `response.${name}.delta`, output_index: 0, delta })
const fragment = (text: string) => chunk({ tool_calls: [{ index: 0, function: { name: "t", arguments: text } }] })

const streams: Array<[Api, string, Array<object>, object]> = [
  ["chat-completions", "arguments", [], fragment(piece)],
  ["chat-completions", "arguments that keep opening objects", [], fragment(`{"a":"${piece.slice(0, 200)}","b":`)],
  ["chat-completions", "a refusal", [], chunk({ refusal: piece })],
  ["chat-completions", "reasoning", [], chunk({ reasoning_details: [{ type: "reasoning.encrypted", data: piece }] })],
  ["chat-completions", "blank text", [], chunk({ content: " ".repeat(16_000) })],
  ["chat-completions", "empty annotations", [], chunk({ annotations: Array(1_000).fill({}) })],
  ["chat-completions", "text after the finish", [chunk({}, "stop")], chunk({ refusal: piece })],
  ["responses", "arguments", item({ type: "function_call" }), delta("function_call_arguments")],
  ["responses", "a refusal", item({ type: "message" }), delta("refusal")],
  ["responses", "reasoning", item({ type: "reasoning" }), delta("reasoning_text")],
  ["responses", "items", [], { type: "response.output_item.done", item: { type: "reasoning", content: piece } }],
  ["messages", "arguments", block({ input: {} }), growing({ type: "input_json_delta", partial_json: piece })],
  ["messages", "thinking", block({ type: "thinking" }), growing({ type: "thinking_delta", thinking: piece })],
  ["messages", "a signature", block({ type: "thinking" }), growing({ type: "signature_delta", signature: piece })],
  ["messages", "citations", block({ type: "text" }), growing({ type: "citations_delta", citation: { title: piece } })],
  ...apis.map((api): [Api, string, Array<object>, object] => [api, "unknown events", [], { type: "novel", piece }])
]

describe.each(streams)("%s: endless %s", (api, _, opening, repeated) => {
  it("in a Response", async () => {
    const { response, seen } = endless(opening.map(frame).join(""), frame(repeated))
    expect(await answering(api, response)).toMatchObject(tooLarge)
    expect(seen.cancelled).toBe(true)
    expect(seen.bytes).toBeLessThan(12 * MEGABYTE)
  })

  it("from an SDK's iterator", async () => {
    async function* events() {
      yield* opening
      while (true) yield repeated
    }
    expect(await answering(api, events())).toMatchObject(tooLarge)
  })
})

describe.each(apis)("%s", (api) => {
  it.each([
    ["line", 'data: {"a":"', piece],
    ["event", "", `data: ${piece}\n`],
    ["run of comments", "", `: ${piece}\n\n`],
    ["run of events that are not JSON", "", frame(piece)],
    ["body", '{"a":"', piece],
    ["blank", "", " ".repeat(16_000)]
  ])("an endless %s ends the call", async (_, opening, repeated) => {
    const { response, seen } = endless(opening, repeated)
    expect(await answering(api, response)).toMatchObject(tooLarge)
    expect(seen.bytes).toBeLessThan(10 * MEGABYTE)
  })

  it("an endless event of short lines ends before they fill the heap", async () => {
    const { response, seen } = endless("", "data: a\n".repeat(2_000))
    expect(await answering(api, response)).toMatchObject(tooLarge)
    expect(seen.bytes).toBeLessThan(3 * MEGABYTE)
  })

  it("an endless error is classified by its status", async () => {
    const { response, seen } = endless("<html>", piece, 503)
    expect(await failure(read(api, response))).toMatchObject({ reason: "overloaded", status: 503, retryable: true })
    expect(seen.bytes).toBeLessThan(2 * MEGABYTE)
  })
})

it("an SDK is given only the start of an endless error", async () => {
  const { response, seen } = endless("<html>", piece, 429)
  const fetch = async () => withShortError(response)
  const client = new OpenAI({ apiKey: "dummy", baseURL: "http://127.0.0.1/v1", maxRetries: 0, fetch })
  const adapter = adapters.responses((body) => client.responses.create({ ...body, model: "m" }))
  expect(await failure(ask(adapter))).toMatchObject({ reason: "rate_limit", status: 429 })
  expect(seen.bytes).toBeLessThan(2 * MEGABYTE)
})

it("a long answer is not charged for its envelopes, unless they are kept", async () => {
  const token = { ...chunk({ content: "word " }), id: "c".repeat(400) }
  const events = [...Array(40_000).fill(token), chunk({}, "stop")]
  expect(await answering("chat-completions", iterable(events))).toMatchObject({
    output: [{ text: "word ".repeat(40_000) }]
  })
  expect(await answering("chat-completions", iterable(events), { keepStreamEvents: true })).toMatchObject(tooLarge)
})

it("Responses is not charged for repeating what it has streamed", async () => {
  const text = piece.repeat(500)
  const message = { type: "message", content: [{ type: "output_text", text }] }
  const events = [
    ...item({ type: "message" }),
    ...Array(500).fill(delta("output_text")),
    { type: "response.output_text.done", text },
    { type: "response.content_part.done", part: { text } },
    { type: "response.output_item.done", output_index: 0, item: message },
    { type: "response.completed", response: { output: [message] } }
  ]
  expect(await answering("responses", iterable(events))).toMatchObject({ finishReason: "stop" })
})

it("a Stream ends at its second answer, or when the pieces that it reports pass the limit", async () => {
  expect(await called(Model.fromStream(() => Stream.repeatValue("Hi")))).toMatchObject({
    message: "The model's stream held several answers"
  })
  const reporting = Model.fromStream((_, keepAlive) =>
    Stream.drain(Stream.repeatEffect(Effect.sync(() => keepAlive(piece.length))))
  )
  expect(await called(reporting)).toMatchObject(tooLarge)
})

it("a read with no delta is a sign of life, for a wrapper that has its own signal", async () => {
  const batches: Array<unknown> = []
  const adapter = adapters["chat-completions"](() =>
    iterable([chunk({ content: "Hm" }), fragment("{"), fragment("}"), chunk({}, "stop")])
  )
  await adapter(hello, { signal: new AbortController().signal, onDeltas: (batch) => batches.push(batch) })
  expect(batches.slice(0, 3)).toEqual([[{ kind: "text.delta", text: "Hm" }], [], []])
})
