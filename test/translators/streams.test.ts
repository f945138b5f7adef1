import { Option } from "effect"
import { WireExtensions } from "effect-harness/model/adapters"
import { afterEach, describe, expect, it, vi } from "vitest"
import { type Delta, textOf } from "../../src/contract/Message.js"
import {
  adapters,
  apis,
  ask,
  callsOf,
  chunk,
  failure,
  frame,
  hello,
  inPieces,
  iterable,
  okBodies,
  read,
  sse
} from "./support.js"

const call = { type: "function_call", call_id: "c1", name: "lookup", arguments: '{"a":1}' }

/** The same answer on each format: text, one call, and 5 and 3 tokens. The last event is the one that finishes it. */
const streams = {
  "chat-completions": [
    { ...chunk({ content: "Hé" }), usage: { prompt_tokens: 5, completion_tokens: 1 } },
    chunk({ content: "llo" }),
    {
      ...chunk({ tool_calls: [{ id: "c1", function: { name: "lookup", arguments: '{"a":1}' } }] }, "tool_calls"),
      usage: { prompt_tokens: 5, completion_tokens: 3 }
    }
  ],
  responses: [
    { type: "response.output_text.delta", output_index: 0, delta: "Hé" },
    { type: "response.output_text.delta", output_index: 0, delta: "llo" },
    { type: "response.output_item.done", output_index: 0, item: { type: "message", content: [{ text: "Héllo" }] } },
    { type: "response.output_item.done", output_index: 1, item: call },
    { type: "response.completed", response: { output: [], usage: { input_tokens: 5, output_tokens: 3 } } }
  ],
  messages: [
    { type: "message_start", message: { usage: { input_tokens: 5, output_tokens: 1 } } },
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "Hé" } },
    { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "llo" } },
    { type: "content_block_start", index: 1, content_block: { type: "tool_use", id: "c1", name: "lookup", input: {} } },
    { type: "content_block_delta", index: 1, delta: { type: "input_json_delta", partial_json: '{"a":1}' } },
    { type: "message_delta", delta: { stop_reason: "tool_use" }, usage: { input_tokens: null, output_tokens: 3 } },
    { type: "message_stop" }
  ]
}

const whole = {
  output: [
    { type: "text", text: "Héllo" },
    { type: "tool-call", id: "c1", name: "lookup", input: { a: 1 } }
  ],
  finishReason: "tool-calls",
  usage: { inputTokens: 5, outputTokens: 3 }
}

/** A response that stays open, and is written to by hand. */
const openResponse = () => {
  const cancel = vi.fn()
  let write = (_: string) => {}
  const body = new ReadableStream({
    start: (controller) => {
      write = (text) => controller.enqueue(new TextEncoder().encode(text))
    },
    cancel
  })
  return { response: new Response(body), write, cancel }
}

afterEach(() => vi.useRealTimers())

describe.each(apis)("%s", (api) => {
  const events: Array<object> = streams[api]
  const text = events.map(frame).join("")

  it("replaces the running usage rather than adding it", async () => {
    expect(await read(api, sse(events))).toMatchObject(whole)
    expect(await read(api, iterable(events))).toMatchObject(whole)
  })

  it("a stream cut at any event is a failure", async () => {
    for (let kept = 0; kept < events.length; kept++) {
      for (const source of [sse, iterable]) {
        const error = await failure(read(api, source([...events.slice(0, kept), "[DONE]"])))
        expect(error).toMatchObject({ reason: "truncated", retryable: true })
      }
    }
  })

  it("a stream cut inside any event is a failure", async () => {
    for (let kept = 0; kept < text.trimEnd().length; kept++) {
      expect((await failure(read(api, inPieces([text.slice(0, kept)])))).reason).toBe("truncated")
    }
  })

  it("a repeated finish doubles neither usage nor a call", async () => {
    expect(await read(api, sse([...events, ...events.slice(-1)]))).toMatchObject(whole)
    expect(await read(api, iterable([...events, ...events.slice(-1)]))).toMatchObject(whole)
  })

  it("reads through a BOM, CRLF, comments, a missing last blank line and characters split between reads", async () => {
    const bytes = new TextEncoder().encode(`\uFEFF: hello\n\ndata: ping\n\n${text.trimEnd()}`.replaceAll("\n", "\r\n"))
    expect(await read(api, inPieces(Array.from(bytes, (byte) => Uint8Array.of(byte))))).toMatchObject(whole)
  })

  it("skips unknown events, and needs no event: lines", async () => {
    const body = [{ type: "novelty", novelty: 1 }, ...events].map((event) => `data: ${JSON.stringify(event)}\n\n`)
    expect(await read(api, inPieces(body))).toMatchObject(whole)
  })

  it("does not skip a broken event, which would lose text", async () => {
    expect((await failure(read(api, sse(['{"broken', ...events])))).reason).toBe("invalid_response")
  })

  it("a JSON reply to a streaming request is still read", async () => {
    const headers = { "content-type": "text/event-stream" }
    expect(textOf((await read(api, new Response(JSON.stringify(okBodies[api]), { headers }))).output)).toBe("Hi")
  })

  it("hands over one batch of deltas for each read, before the stream ends", async () => {
    const { response, write } = openResponse()
    const batches: Array<ReadonlyArray<Delta>> = []
    const signal = new AbortController().signal
    const answer = adapters[api](() => response)(hello, { signal, onDeltas: (batch) => batches.push(batch) })
    write(events.slice(0, -1).map(frame).join(""))
    await vi.waitFor(() => expect(batches.map((batch) => batch.map(({ text }) => text))).toEqual([["Hé", "llo"]]))
    write([...events.slice(-1), "[DONE]"].map(frame).join(""))
    expect(await answer).toMatchObject(whole)
  })

  it("a stalled stream times out and is cancelled, but a slow one does not", async () => {
    vi.useFakeTimers()
    const { response, write, cancel } = openResponse()
    const error = failure(ask(adapters[api]({ send: () => response, streamIdleTimeout: "10 seconds" })))
    for (const event of events.slice(0, -1)) {
      await vi.advanceTimersByTimeAsync(9_000)
      write(frame(event))
    }
    await vi.advanceTimersByTimeAsync(9_000)
    expect(cancel).not.toHaveBeenCalled()
    await vi.advanceTimersByTimeAsync(1_000)
    expect(await error).toMatchObject({ reason: "timeout", retryable: true })
    expect(cancel).toHaveBeenCalledOnce()
    expect(vi.getTimerCount()).toBe(0)
  })

  it("a stalled SDK stream has its request aborted", async () => {
    const controller = new AbortController()
    const stalled = { controller, [Symbol.asyncIterator]: () => ({ next: () => new Promise<never>(() => {}) }) }
    const error = await failure(ask(adapters[api]({ send: () => stalled, streamIdleTimeout: 1 })))
    expect([error.reason, controller.signal.aborted]).toEqual(["timeout", true])
  })

  it("a connection that breaks is a network error", async () => {
    const body = new ReadableStream({ pull: (controller) => controller.error(new TypeError("terminated")) })
    expect(await failure(read(api, new Response(body)))).toMatchObject({ reason: "network", retryable: true })
  })

  it("an abort is not mistaken for truncation, even when buffered events still come", async () => {
    const controller = new AbortController()
    const reason = new Error("Cancelled")
    const answer = adapters[api](() => iterable(events))(hello, {
      signal: controller.signal,
      onDeltas: () => controller.abort(reason)
    })
    await expect(answer).rejects.toBe(reason)
  })

  it("keeps the exact events only on request", async () => {
    const kept = await ask(adapters[api]({ send: () => sse(events), keepStreamEvents: true }))
    expect(WireExtensions.streamEvents.read(kept)).toEqual(Option.some(events))
    expect(callsOf(kept.output)).toHaveLength(1)
    expect(WireExtensions.streamEvents.read(await read(api, sse(events)))).toEqual(Option.none())
  })

  it("exposes the request id, trace id, raw stop reason and raw usage", async () => {
    const answer = await read(api, inPieces([text], { headers: { "request-id": "req_1", "x-trace-id": "t1" } }))
    const info = Option.getOrThrow(WireExtensions.response.read(answer))
    expect(info).toMatchObject({ requestId: "req_1", traceId: "t1" })
    expect(info.stopReason).toMatch(/^(tool_calls|completed|tool_use)$/)
    expect(Object.values(info.usage ?? {})).toEqual([5, 3])
  })
})
