import Anthropic from "@anthropic-ai/sdk"
import { Option, Redacted } from "effect"
import { chatCompletionsAdapter, WireExtensions } from "effect-harness/model/adapters"
import OpenAI from "openai"
import { describe, expect, it } from "vitest"
import { apis, ask, chunk, failure, inPieces, read, sse } from "./support.js"

const refused = (status: number, body: unknown, headers: Record<string, string> = {}) =>
  failure(read("responses", new Response(typeof body === "string" ? body : JSON.stringify(body), { status, headers })))

const thrownBy = (thrown: unknown) => failure(ask(chatCompletionsAdapter(() => Promise.reject(thrown))))

describe("classification", () => {
  it.each([
    ["an exhausted quota is final", 429, { error: { code: "insufficient_quota" } }, "quota", false],
    ["the word quota alone is a passing limit", 429, [{ error: { message: "Quota exceeded" } }], "rate_limit", true],
    ["a request above the allowance never fits", 429, { error: "Request too large for x" }, "rate_limit", false],
    ["a wrong key reported as 400", 400, { error: "Incorrect API key provided." }, "auth", false],
    ["a billing error is final", 400, { error: { type: "billing_error" } }, "quota", false],
    ["an empty balance is final", 400, { error: { message: "Your credit balance is too low" } }, "quota", false],
    ["status 529", 529, "", "overloaded", true],
    ["a proxy's HTML page", 502, "<html>Bad gateway</html>", "server", true],
    ["a redirect that was not followed", 308, "", "invalid_request", false],
    ["OpenAI's overflow", 400, { error: { code: "context_length_exceeded" } }, "context_length", false],
    ["llama.cpp's overflow", 400, { error: { code: 400, type: "exceed_context_size_error" } }, "context_length", false],
    ["Perplexity's overflow", 400, { error: { type: "too_many_prompt_tokens" } }, "context_length", false],
    ["Ollama's overflow", 400, { error: "prompt too long; exceeded max context length" }, "context_length", false],
    ["LM Studio's overflow", 400, { error: "n_keep is greater than the context length" }, "context_length", false],
    ["an overflow of the model length", 400, { message: "Over the maximum model length" }, "context_length", false],
    ["an overflow of the token limit", 400, { error: "You exceeded model token limit: 8" }, "context_length", false],
    ["vLLM's overflow", 400, { message: "This model's maximum context length is 8" }, "context_length", false]
  ])("%s", async (_, status, body, reason, retryable) => {
    expect(await refused(status, body)).toMatchObject({ reason, retryable, status })
  })

  it.each([
    [{ error: { message: "No such model" } }],
    [{ error: "No such model" }],
    [{ message: "No such model" }],
    [{ detail: "No such model" }],
    [[{ error: { code: 400, message: "No such model" } }]],
    ["No such model"]
  ])("finds the message in %j", async (body) => {
    expect((await refused(400, body)).message).toBe("No such model")
  })

  it.each(apis)("%s: an error inside status 200 is classified by its body", async (api) => {
    const body = { type: "error", error: { type: "overloaded_error", message: "Busy" } }
    for (const sent of [body, Response.json(body), sse([body])]) {
      expect(await failure(read(api, sent))).toMatchObject({ reason: "overloaded", retryable: true })
    }
  })

  it.each([
    [{ message: "Unauthorized" }, "auth"],
    [{ detail: "Not authenticated" }, "auth"],
    [{ message: "Requests rate limit exceeded" }, "rate_limit"],
    [{ error: "Too many requests" }, "rate_limit"],
    [{ error: { message: "The model is overloaded" } }, "overloaded"],
    [{ error: "model 'qwen' not found" }, "invalid_request"],
    [{ detail: [{ loc: ["body", "model"], msg: "Field required" }] }, "invalid_request"],
    [{ error: { type: "server_error", message: "Shard not found" } }, "server"]
  ])("parsed JSON has no status, so the words of %j decide", async (body, reason) => {
    for (const api of apis) expect((await failure(read(api, body))).reason).toBe(reason)
  })

  it("an error event in plain text is not taken for a keep-alive", async () => {
    const error = await failure(read("messages", inPieces(["event: error\ndata: upstream went away\n\n"])))
    expect(error).toMatchObject({ reason: "server", message: "upstream went away" })
  })

  it("Groq's rejection of its own model's call can be retried, and keeps the attempt", async () => {
    const error = await refused(400, { error: { code: "tool_use_failed", failed_generation: "<lookup>" } })
    expect(error).toMatchObject({ reason: "invalid_request", retryable: true })
    expect(Option.getOrThrow(WireExtensions.error.read(error)).failedGeneration).toBe("<lookup>")
  })

  it("a failure keeps the usage reported before it", async () => {
    const usage = { prompt_tokens: 9, completion_tokens: 2 }
    const error = await failure(read("chat-completions", sse([chunk({ content: "a" }), { usage, error: "Boom" }])))
    expect(error.usage).toMatchObject({ inputTokens: 9, outputTokens: 2 })
  })

  it.each(apis)("%s: something that is no answer is not an empty success", async (api) => {
    for (const sent of [undefined, "text", [], {}, new Response("<html>Sign in</html>"), new Response('{"choi')]) {
      expect((await failure(read(api, sent))).reason).toBe("invalid_response")
    }
  })
})

describe("retry-after and request id", () => {
  it.each([
    [{ "retry-after": "2" }, 2_000],
    [{ "retry-after": "2", "retry-after-ms": "1500" }, 1_500],
    [{ "retry-after": "Wed, 21 Oct 2015 07:28:00 GMT" }, 0],
    [{ "retry-after": "soon" }, undefined]
  ])("reads %j", async (headers, millis) => {
    expect((await refused(429, {}, headers)).retryAfterMillis).toBe(millis)
  })

  it("reads Gemini's delay from the body", async () => {
    expect((await refused(429, [{ error: { details: [{ retryDelay: "7s" }] } }])).retryAfterMillis).toBe(7_000)
  })

  it("both survive an SDK's error", async () => {
    const headers = new Headers({ "retry-after": "3", "x-request-id": "req_1" })
    const body = { error: { type: "rate_limit_error", message: "Slow down" } }
    for (const sdk of [OpenAI, Anthropic]) {
      expect(await thrownBy(sdk.APIError.generate(429, body, undefined, headers))).toMatchObject({
        reason: "rate_limit",
        message: "Slow down",
        retryAfterMillis: 3_000,
        requestId: "req_1",
        status: 429
      })
    }
  })
})

describe("what send throws", () => {
  it.each([
    [
      "an in-stream SDK error has no status",
      new OpenAI.APIError(undefined, { code: "server_error" }, "", undefined),
      "server"
    ],
    ["a lost connection", new OpenAI.APIConnectionError({}), "network"],
    ["a failed fetch", new TypeError("fetch failed", { cause: new Error("refused") }), "network"],
    ["an SDK's timeout", new Anthropic.APIConnectionTimeoutError(), "timeout"],
    ["a signal's timeout", new DOMException("Too slow", "TimeoutError"), "timeout"],
    ["the host's own bug", new TypeError("x is not a function"), "unknown"]
  ])("%s", async (_, thrown, reason) => {
    expect(await thrownBy(thrown)).toMatchObject({ reason, retryable: reason !== "unknown" })
  })
})

describe("keys", () => {
  it.each([
    [401, "Incorrect API key provided: hunter2. See the docs.", "hunter2"],
    [401, "The key open-sesame-9 is unknown", "sesame"],
    [400, "Bad header Bearer abc.def.ghi", "abc.def"],
    [500, "Upstream refused sk-proj-Ab12****cd34", "Ab12"],
    [500, "GET https://example.com/v1?key=opensesame failed", "opensesame"],
    [500, "No route to https://sam:opensesame@example.com", "opensesame"],
    [429, "Limit reached in organization org-a1B2c3D4", "a1B2c3D4"]
  ])("status %i does not quote %j", async (status, message, secret) => {
    expect(JSON.stringify(await refused(status, { error: { message } }))).not.toContain(secret)
    expect((await thrownBy(Object.assign(new Error(message), { status }))).message).not.toContain(secret)
  })

  it("a key of no known shape is removed when it is named", async () => {
    const send = () => Promise.reject(new Error("hunter2 was refused"))
    const error = await failure(ask(chatCompletionsAdapter({ send, secrets: [Redacted.make("hunter2")] })))
    expect(error.message).toBe("[redacted] was refused")
  })

  const quoting = (key: string, error: object) => {
    const send = async () => Response.json({ error }, { status: 400 })
    return failure(ask(chatCompletionsAdapter({ send, secrets: [Redacted.make(key)] })))
  }

  it("a named header is removed when it is quoted without its scheme", async () => {
    expect((await quoting("Bearer open-sesame\n", { message: "No open-sesame" })).message).toBe("No [redacted]")
  })

  it("a local server's stand-in key changes neither the reason nor other words", async () => {
    const message = "The maximum context length is 8"
    expect(await quoting("x", { message })).toMatchObject({ reason: "context_length", message })
    expect((await quoting("context", { message })).reason).toBe("context_length")
  })

  it("a key is not passed on as a request id", async () => {
    expect(JSON.stringify(await quoting("open-sesame", { request_id: "open-sesame" }))).not.toContain("sesame")
  })

  it("a huge message with terminal escapes becomes one short plain line", async () => {
    const { message } = await refused(500, "\u001b[2Jbad\nnews ".repeat(50_000))
    expect(message).toMatch(/^[^\p{Cc}]{900,1000}$/u)
  })
})
