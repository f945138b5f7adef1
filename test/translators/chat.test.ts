import { Option } from "effect"
import { type ModelCandidate, WireExtensions } from "effect-harness/model/adapters"
import { describe, expect, it } from "vitest"
import { type Delta, textOf } from "../../src/contract/Message.js"
import {
  answered,
  assistant,
  callsOf,
  chunk,
  failure,
  joined,
  lookup,
  read,
  replayed,
  requestFor,
  sse,
  toolCall,
  user
} from "./support.js"

const api = "chat-completions"
const complete = (message: object, finish_reason = "stop", rest: object = {}) =>
  read(api, { choices: [{ message, finish_reason, ...rest }] })
const wireCall = (args: unknown, id = "c1") => ({ id, function: { name: "lookup", arguments: args } })
const usageIn = async (fields: object) => (await read(api, sse([chunk({}, "stop"), { choices: [], ...fields }]))).usage
const reasoningOf = ({ output }: ModelCandidate) => output.find((part) => part.type === "reasoning")?.text

describe("finish", () => {
  it.each([
    ["stop with calls means run them", { tool_calls: [wireCall("{}")] }, "stop", "tool-calls"],
    ["tool_calls with none means finish", { content: "Hi", tool_calls: [] }, "tool_calls", "stop"],
    ["a legacy function call is a call", { function_call: { name: "lookup" } }, "function_call", "tool-calls"],
    ["a refusal comes with stop", { refusal: "No" }, "stop", "refusal"],
    ["a filter is a cut-off", { content: "Hi" }, "content_filter", "content-filter"],
    ["Mistral has its own word for length", { content: "Hi" }, "model_length", "length"]
  ])("%s", async (_, message, said, meant) => {
    expect((await complete(message, said)).finishReason).toBe(meant)
  })

  it("an unknown reason stays readable", async () => {
    const answer = await complete({ content: "Hi" }, "novelty")
    expect(answer.finishReason).toBe("other")
    expect(Option.getOrThrow(WireExtensions.response.read(answer)).stopReason).toBe("novelty")
  })

  it("OpenRouter cannot disguise a cut-off", async () => {
    const answer = await complete({ tool_calls: [wireCall("{}")] }, "tool_calls", {
      native_finish_reason: "MAX_TOKENS"
    })
    expect(answer.finishReason).toBe("length")
  })

  it("a later stop does not hide a cut-off", async () => {
    expect((await read(api, sse([chunk({ content: "a" }, "length"), chunk({}, "stop")]))).finishReason).toBe("length")
  })

  it("a finish reason needs no [DONE], but [DONE] alone is no finish", async () => {
    expect(textOf((await read(api, sse([chunk({ content: "Hi" }, "stop")]))).output)).toBe("Hi")
    expect((await failure(read(api, sse([chunk({ content: "Hi" }), "[DONE]"])))).reason).toBe("truncated")
  })

  it("a server that gave up has not succeeded", async () => {
    expect((await failure(complete({ content: "Half" }, "error"))).reason).toBe("server")
  })

  it("an error after the finish reason counts", async () => {
    const stream = sse([chunk({ content: "a" }, "stop"), { error: { code: 502, message: "Gone" } }])
    expect(await failure(read(api, stream))).toMatchObject({ reason: "server", status: 502 })
  })
})

describe("arguments", () => {
  const argumentsOf = async (args: unknown, finish?: string) => {
    const [call] = callsOf((await complete({ tool_calls: [wireCall(args)] }, finish)).output)
    return [call?.input, call?.rawInput]
  }

  it("empty ones mean {}, unless the limit ended the turn", async () => {
    expect(await argumentsOf("")).toEqual([{}, undefined])
    expect(await argumentsOf("", "length")).toEqual([null, ""])
  })

  it.each(['{"a":', "[1]", '{"a":1e999}', '{"a":1}{"a":2}'])("%s is never repaired", async (args) => {
    expect(await argumentsOf(args)).toEqual([null, args])
  })

  it("may come already parsed", async () => expect(await argumentsOf({ a: 1 })).toEqual([{ a: 1 }, undefined]))

  it("empty and repeated ids become distinct", async () => {
    const { output } = await complete({ tool_calls: ["", "", "x", "x"].map((id) => wireCall("{}", id)) })
    expect(new Set(["", ...callsOf(output).map(({ id }) => id)]).size).toBe(5)
  })
})

describe("assembling two calls", () => {
  const piece = (index: number | undefined, id: string | undefined, name: string | undefined, args: string) => ({
    index,
    id,
    function: { name, arguments: args }
  })
  const [a, b] = ['{"n":1}', '{"n":2}']

  it.each([
    ["no index", [piece(undefined, "1", "f", '{"n"'), piece(undefined, "", "", ":1}"), piece(undefined, "2", "g", b)]],
    ["index always 0", [piece(0, "1", "f", a), piece(0, "2", "g", b)]],
    ["index from 1", [piece(1, "1", "f", a), piece(2, "2", "g", b)]],
    ["interleaved", [piece(0, "1", "f", ""), piece(1, "2", "g", b), piece(0, undefined, undefined, a)]],
    ["id and name on every piece", [piece(0, "1", "f", "{"), piece(0, "1", "f", '"n":1}'), piece(1, "2", "g", b)]],
    ["no ids and one index", [piece(0, "", "f", a), piece(0, "", "g", b)]],
    ["one id for both", [piece(0, "1", "f", a), piece(1, "1", "g", b)]],
    ["a whole call sent again", [piece(0, "1", "f", a), piece(1, "2", "g", b), piece(1, "2", "g", b)]]
  ])("%s", async (_, pieces) => {
    const chunks = pieces.map((fragment) => chunk({ tool_calls: [fragment] }))
    const { output } = await read(api, sse([{ choices: [] }, ...chunks, chunk({}, "tool_calls")]))
    expect(output).toMatchObject([
      { name: "f", input: { n: 1 } },
      { name: "g", input: { n: 2 } }
    ])
  })
})

describe("usage", () => {
  it("absent or all-zero usage is not reported as free", async () => {
    expect(await usageIn({})).toBeUndefined()
    expect(await usageIn({ usage: { prompt_tokens: 0, completion_tokens: 0 } })).toBeUndefined()
    expect(await usageIn({ usage: { prompt_tokens: 4, completion_tokens: -1 } })).not.toHaveProperty("outputTokens")
  })

  it("Groq reports under x_groq", async () => {
    expect(await usageIn({ x_groq: { usage: { prompt_tokens: 4, completion_tokens: 2 } } })).toMatchObject({
      outputTokens: 2
    })
  })

  it("reasoning that shows only in the total is added to the output", async () => {
    const usage = { prompt_tokens: 12, completion_tokens: 1, total_tokens: 303 }
    expect(await usageIn({ usage })).toMatchObject({ outputTokens: 291, reasoningTokens: 290 })
  })

  it("cache reads and writes are already inside the prompt", async () => {
    const usage = { prompt_tokens: 10, prompt_tokens_details: { cached_tokens: 6, cache_write_tokens: 3 } }
    expect(await usageIn({ usage })).toMatchObject({ inputTokens: 10, cachedInputTokens: 6, cacheWriteTokens: 3 })
  })
})

describe("reasoning", () => {
  it.each([
    [{ reasoning_content: "Hm", content: "Hi" }],
    [{ reasoning: "Hm", content: "Hi" }],
    [{ reasoning: "Hm", reasoning_content: "Hm", content: "Hi" }],
    [{ content: "<think>Hm</think>Hi" }],
    [
      {
        content: [
          { type: "thinking", thinking: [{ text: "Hm" }] },
          { type: "text", text: "Hi" }
        ]
      }
    ]
  ])("is kept out of the text in %j", async (message) => {
    for (const answer of [await complete(message), await read(api, sse([chunk(message, "stop")]))]) {
      expect([reasoningOf(answer), textOf(answer.output)]).toEqual(["Hm", "Hi"])
    }
  })

  it.each([
    ["\n<think>a < b</think> Hi <think>", "a < b", " Hi <think>"],
    ["Use a <think> tag", "", "Use a <think> tag"],
    [" <thin", "", " <thin"],
    ["<think>cut </thi", "cut </thi", ""]
  ])("tags split between chunks in %j", async (content, reasoning, text) => {
    const deltas: Array<Delta> = []
    const answer = await read(
      api,
      sse([...Array.from(content, (one) => chunk({ content: one })), chunk({}, "stop")]),
      deltas
    )
    expect([joined(deltas, "reasoning.delta"), joined(deltas, "text.delta")]).toEqual([reasoning, text])
    expect([reasoningOf(answer) ?? "", textOf(answer.output)]).toEqual([reasoning, text])
  })

  it("goes back as reasoning_content, which a call of the client's own then needs too", async () => {
    const own = replayed(await complete({ reasoning_content: "Hm", tool_calls: [wireCall("{}")] }))
    const foreign = answered(assistant(toolCall("c2")))
    const { messages } = await requestFor(api, { prompt: [...answered(own), ...foreign] })
    expect([messages[0].reasoning_content, messages[2].reasoning_content]).toEqual(["Hm", ""])
    expect((await requestFor(api, { prompt: foreign }, { vendor: "deepseek" })).messages[0].reasoning_content).toBe("")
    expect((await requestFor(api, { prompt: foreign })).messages[0]).not.toHaveProperty("reasoning_content")
  })

  it("OpenRouter's fragments go back merged, with their signature", async () => {
    const pieces = [
      { type: "reasoning.text", index: 0, text: "H" },
      { type: "reasoning.text", index: 0, text: "m" },
      { type: "reasoning.text", index: 0, signature: "sig" },
      { type: "reasoning.encrypted", index: 0, data: "one" },
      { type: "reasoning.encrypted", index: 0, data: "two" }
    ]
    const chunks = pieces.map((detail) => chunk({ reasoning_details: [detail] }))
    const answer = await read(api, sse([...chunks, chunk({ content: "Hi" }, "stop")]))
    const { messages } = await requestFor(api, { prompt: [replayed(answer)] })
    expect(messages[0].reasoning_details).toEqual([{ ...pieces[2], text: "Hm" }, ...pieces.slice(3)])
  })

  it("Gemini gets each call's thought signature back, and a stand-in for another model's call", async () => {
    const extra_content = { google: { thought_signature: "sig" } }
    const answer = await read(api, sse([chunk({ tool_calls: [{ ...wireCall("{}"), extra_content }] }, "stop")]))
    const prompt = [...answered(replayed(answer)), ...answered(assistant(toolCall("c2")))]
    expect((await requestFor(api, { prompt })).messages[0].tool_calls[0].extra_content).toEqual(extra_content)
    const { messages } = await requestFor(api, { prompt }, { vendor: "gemini" })
    expect(messages[2].tool_calls[0].extra_content.google.thought_signature).toBe("skip_thought_signature_validator")
  })
})

describe("requests", () => {
  it("send one tool message for each call, right after it, and no empty assistant message", async () => {
    const prompt = [user("Go"), assistant(), ...answered(assistant(toolCall("a"), toolCall("b")))]
    const { messages } = await requestFor(api, { prompt })
    expect(messages.map(({ role }: { role: string }) => role)).toEqual(["user", "assistant", "tool", "tool"])
  })

  it("use max_tokens for a server that may know nothing newer", async () => {
    const body = await requestFor(api, {}, { vendor: "homemade", defaultMaxOutputTokens: 9 })
    expect([body.max_tokens, body.max_completion_tokens]).toEqual([9, undefined])
  })

  it("keep response_format from a vendor that cannot combine it with tools", async () => {
    const outputSchema = { type: "object" }
    expect(await requestFor(api, { outputSchema }, { vendor: "groq" })).toHaveProperty("response_format")
    expect(await requestFor(api, { outputSchema, tools: [lookup] }, { vendor: "groq" })).not.toHaveProperty(
      "response_format"
    )
  })

  it("use the session as the cache key on request", async () => {
    expect((await requestFor(api, { sessionId: "s1" }, { promptCaching: true })).prompt_cache_key).toBe("s1")
  })
})

describe("endings that are not ordinary", () => {
  it.each([
    ["content_filter: RECITATION", "content-filter"],
    ["SAFETY", "content-filter"],
    ["model_context_window_exceeded", "length"]
  ])("%s is a cut-off, streamed or not", async (raw, finishReason) => {
    expect(await complete({ content: "The" }, raw)).toMatchObject({ finishReason })
    expect(await read(api, sse([chunk({ content: "The" }, raw)]))).toMatchObject({ finishReason })
  })

  it("of several finish reasons a cut-off wins, wherever it comes", async () => {
    const disguised = { choices: [{ delta: {}, finish_reason: "tool_calls", native_finish_reason: "length" }] }
    const call = chunk({ tool_calls: [wireCall("")] })
    for (const endings of [
      [chunk({}, "tool_calls"), disguised],
      [chunk({}, "length"), chunk({}, "eos")]
    ]) {
      expect((await read(api, sse([call, ...endings]))).finishReason).toBe("length")
    }
  })
})

it("a call with no id and no arguments does not take the arguments of the next tool", async () => {
  const fragment = (name: string, text: string) =>
    chunk({ tool_calls: [{ index: 0, function: { name, arguments: text } }] })
  const { output } = await read(api, sse([fragment("list", ""), fragment("pay", '{"a":1}'), chunk({}, "tool_calls")]))
  expect(callsOf(output).map(({ name, input }) => [name, input])).toEqual([
    ["list", {}],
    ["pay", { a: 1 }]
  ])
})
