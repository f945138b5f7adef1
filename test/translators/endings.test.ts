import { expect, it } from "vitest"
import { adapters, ask, callsOf, chunk, failure, iterable, read, sse } from "./support.js"

it.each([
  ["BLOCKLIST", "content-filter"],
  ["SPII", "content-filter"],
  ["IMAGE_SAFETY", "content-filter"],
  ["content_filtered", "content-filter"],
  ["guardrail_intervened", "content-filter"],
  ["ERROR_LIMIT", "length"]
])("text that %s cut short is no answer", async (said, finishReason) => {
  expect(await read("chat-completions", sse([chunk({ content: "The first" }, said)]))).toMatchObject({ finishReason })
})

it("a promised call that never came is no ordinary ending, unless there is text", async () => {
  const chat = (delta: object) => read("chat-completions", sse([chunk(delta, "tool_calls")]))
  expect(await chat({ content: "\n", reasoning: "Hm" })).toMatchObject({ finishReason: "other" })
  expect(await chat({ content: "Done" })).toMatchObject({ finishReason: "stop" })
  expect(await read("messages", { content: [], stop_reason: "tool_use" })).toMatchObject({ finishReason: "other" })
})

it("null for arguments means none, unless the response was cut off", async () => {
  const call = { tool_calls: [{ id: "c", function: { name: "t", arguments: "null" } }] }
  const callsAfter = async (said: string) => callsOf((await read("chat-completions", sse([chunk(call, said)]))).output)
  expect((await callsAfter("tool_calls"))[0]?.input).toEqual({})
  expect(await callsAfter("length")).toMatchObject([{ input: null, rawInput: "null" }])
})

it.each([
  ["11.054s", 11_054],
  ["250ms", 250],
  ["2m3.5s", 123_500],
  ["7 seconds", 7_000],
  ["a while", undefined]
])("a stream's error that says to try again in %s", async (words, retryAfterMillis) => {
  const error = { code: "rate_limit_exceeded", message: `Rate limit reached. Please try again in ${words}.` }
  const failed = await failure(read("responses", iterable([{ type: "response.failed", response: { error } }])))
  expect([failed.reason, failed.retryAfterMillis]).toEqual(["rate_limit", retryAfterMillis])
})

it.each([
  [{ response: { status: 429, headers: { "retry-after": "2" } } }, { reason: "rate_limit", retryAfterMillis: 2_000 }],
  [
    { statusCode: 503, responseHeaders: { "x-should-retry": "false" } },
    { reason: "overloaded", retryable: false }
  ],
  [{ $metadata: { httpStatusCode: 429 } }, { reason: "rate_limit", retryable: true }],
  [{ status: 400, message: "Please reduce the length of the messages or completion." }, { reason: "context_length" }],
  [{ status: 400, message: "You have reached your specified API usage limits." }, { reason: "quota" }]
])("an exception with %j is classified", async (fields, expected) => {
  const adapter = adapters.messages(() => Promise.reject(Object.assign(new Error("Failed"), fields)))
  expect(await failure(ask(adapter))).toMatchObject(expected)
})
