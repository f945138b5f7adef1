import { inspect } from "node:util"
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

describe("an error body that send throws", () => {
  const body = { error: { type: "rate_limit_error", message: "Slow down" } }
  const text = JSON.stringify(body)
  const failed = (fields: object) => Object.assign(new Error("The request failed"), fields)
  it.each([
    ["as a message", new Error(text)],
    ["after some words", new Error(`[gateway] It said: ${text} (twice)`)],
    ["in Gemini's array", new Error(`[${text}]`)],
    ["as a string", text],
    ["parsed", body],
    ["as a cause", new Error("The request failed", { cause: body })],
    ["inside another exception", new Error("The request failed", { cause: new Error(text) })],
    ["in response.data", failed({ response: { status: 429, data: body } })],
    ["in responseBody", failed({ statusCode: 429, responseBody: text })]
  ])("is read %s", async (_, thrown) => {
    expect(await thrownBy(thrown)).toMatchObject({ reason: "rate_limit", retryable: true, message: "Slow down" })
  })

  it.each([
    [new Error("HTTP 503: <html>Down</html>"), "overloaded"],
    [new Error("429 Too Many Requests"), "rate_limit"],
    [new Error('{"message":"The maximum context length is 8"}'), "context_length"],
    [new Response(null, { status: 401 }), "auth"],
    [new Error("500 items are too many"), "unknown"],
    [new Error('Bad settings: {"depth":1}'), "unknown"],
    [{ _tag: "Mine", message: "It broke" }, "unknown"],
    [{ code: "ECONNRESET", message: "It broke" }, "network"]
  ])("%s is %s", async (thrown, reason) => expect((await thrownBy(thrown)).reason).toBe(reason))
})

describe("what cannot pass", () => {
  it.each([
    ["enforced_spend_limit_reached", "quota", false],
    ["contract_spend_limit_reached", "quota", false],
    ["ramp_limit_exceeded", "rate_limit", true]
  ])("Anthropic's 429 with %s is %s", async (error_code, reason, retryable) => {
    const error = await refused(429, { error: { type: "rate_limit_error", details: { error_code } } })
    expect(error).toMatchObject({ reason, retryable })
    expect(Option.getOrThrow(WireExtensions.error.read(error))).toEqual({ code: error_code, type: "rate_limit_error" })
  })

  it.each([
    ["quota", ["project_spend_limit_exceeded", "organization_usage_limit_exceeded", "credit_balance_exhausted"]],
    ["content_filter", ["bio_policy", "cyber_policy", "misalignment_policy_violation"]],
    ["invalid_request", ["data_residency_mismatch", "image_too_small", "empty_image_file", "failed_to_download_image"]]
  ])("a failed response is %s by its code alone", async (reason, codes) => {
    for (const code of codes) {
      const response = { status: "failed", output: [], error: { code, message: "No" } }
      for (const sent of [response, sse([{ type: "response.failed", response }])]) {
        expect(await failure(read("responses", sent))).toMatchObject({ reason, retryable: false })
      }
    }
  })

  it("x-should-retry overrules the status of a refusal, and says nothing of a later error", async () => {
    const says = (verdict: string) => ({ "x-should-retry": verdict })
    expect((await refused(500, {}, says("false"))).retryable).toBe(false)
    expect((await refused(400, {}, says("true"))).retryable).toBe(true)
    expect((await refused(200, { error: { type: "overloaded_error" } }, says("false"))).retryable).toBe(true)
  })

  it("a model that takes tools only on Responses says how to get there", async () => {
    const message = "Function tools are not supported in /v1/chat/completions. Use /v1/responses."
    expect((await refused(400, { error: { message } })).message).toContain('api: "responses"')
  })
})

describe("the cause", () => {
  it("is the exception itself when that is harmless", async () => {
    const bug = new TypeError("x is not a function", { cause: new RangeError("Out of range") })
    expect((await thrownBy(bug)).cause).toBe(bug)
  })

  it("keeps the stack and the chain of any other, and nothing that could hold a key", async () => {
    const cause = Object.assign(new RangeError("hunter2 is stale"), { key: "hunter2" })
    const thrown = Object.assign(new Error("It broke", { cause }), { request: { authorization: "opensesame" } })
    const adapter = chatCompletionsAdapter({ send: () => Promise.reject(thrown), secrets: [Redacted.make("hunter2")] })
    const error = await failure(ask(adapter))
    expect(error.cause).toMatchObject({
      stack: expect.stringContaining("errors.test.ts"),
      cause: { name: "RangeError", message: "[redacted] is stale" }
    })
    expect(inspect(error.cause, { depth: null, showHidden: true })).not.toMatch(/hunter2|opensesame/)
  })

  it("does not quote a refused key, or text that was not JSON", async () => {
    const refusal = Object.assign(new Error("The key open-sesame-9 is unknown"), { status: 401 })
    for (const thrown of [refusal, new SyntaxError('"sesame" is not valid JSON')]) {
      expect(inspect((await thrownBy(thrown)).cause)).not.toContain("sesame")
    }
  })

  it("names the limit behind a timeout of fetch", async () => {
    const cause = Object.assign(new Error("Too late"), { code: "UND_ERR_BODY_TIMEOUT" })
    expect((await thrownBy(new TypeError("terminated", { cause }))).message).toContain("bodyTimeout")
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
