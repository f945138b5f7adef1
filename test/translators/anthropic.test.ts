import { anthropicAdapter } from "effect-harness/model/adapters"
import { describe, expect, it } from "vitest"
import type { JsonObject } from "../../src/contract/Json.js"
import { textOf } from "../../src/contract/Message.js"
import {
  answered,
  ask,
  assistant,
  failure,
  read,
  replayed,
  requestFor,
  resultsFor,
  sse,
  toolCall,
  user
} from "./support.js"

const api = "messages"
const text = { type: "text", text: "Hi" }
const call = { type: "tool_use", id: "toolu_1", name: "lookup", input: { a: 1 } }
const search = { type: "server_tool_use", id: "srv_1", name: "web_search", input: { query: "q" } }
const found = { type: "web_search_tool_result", tool_use_id: "srv_1", content: [] }

const complete = (content: Array<object>, stop_reason = "end_turn", rest: object = {}) =>
  read(api, { content, stop_reason, ...rest })

/** Streams blocks, each with its deltas. None gets `content_block_stop`, as a cut-off one does not. */
const streamed = (blocks: Array<[object, ...Array<object>]>, stop_reason = "end_turn") =>
  read(
    api,
    sse([
      ...blocks.flatMap(([content_block, ...deltas], index) => [
        { type: "content_block_start", index, content_block },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta }))
      ]),
      { type: "message_delta", delta: { stop_reason } },
      { type: "message_stop" }
    ])
  )

const json = (partial_json: string) => ({ type: "input_json_delta", partial_json })

describe("stop reasons", () => {
  it.each([
    ["stop_sequence", "stop"],
    ["tool_use", "stop"],
    ["model_context_window_exceeded", "length"],
    ["pause_turn", "pause"],
    ["compaction", "pause"],
    ["refusal", "refusal"],
    ["novelty", "other"]
  ])("%s with only text is %s", async (said, meant) => {
    expect((await complete([text], said)).finishReason).toBe(meant)
  })

  it("a refusal keeps its explanation", async () => {
    const answer = await complete([], "refusal", { stop_details: { explanation: "No" } })
    expect(answer.output).toEqual([{ type: "refusal", text: "No" }])
  })

  it.each(["schema_enforcement_failed", "server_timeout"])(
    "%s discards the response but not its cost",
    async (said) => {
      const error = await failure(complete([call], said, { usage: { input_tokens: 7, output_tokens: 2 } }))
      expect(error).toMatchObject({ retryable: true, usage: { inputTokens: 7 } })
    }
  )

  it("a cut-off call is not completed into a plausible one", async () => {
    const start = { ...call, input: {} }
    expect((await streamed([[start, json('{"a":1')]], "max_tokens")).output).toMatchObject([
      { input: null, rawInput: '{"a":1' }
    ])
    expect((await streamed([[start]], "max_tokens")).output).toMatchObject([{ input: null, rawInput: "" }])
    expect((await complete([call, start], "max_tokens")).output).toMatchObject([{ input: { a: 1 } }, { input: null }])
    expect((await streamed([[start, json("")]], "tool_use")).output).toMatchObject([{ input: {} }])
  })
})

describe("replay", () => {
  it("signed and redacted thinking goes back unchanged and in order, and unsigned thinking does not", async () => {
    const empty = { type: "thinking", thinking: "", signature: "" }
    const answer = await streamed([
      [empty, { type: "thinking_delta", thinking: " Hm\n" }, { type: "signature_delta", signature: "one" }],
      [{ type: "redacted_thinking", data: "blob" }],
      [empty, { type: "signature_delta", signature: "two" }],
      [empty, { type: "thinking_delta", thinking: "Unsigned" }],
      [text]
    ])
    expect((await requestFor(api, { prompt: [user("Hello"), replayed(answer)] })).messages[1].content).toEqual([
      { type: "thinking", thinking: " Hm\n", signature: "one" },
      { type: "redacted_thinking", data: "blob" },
      { type: "thinking", thinking: "", signature: "two" },
      text
    ])
  })

  it("hosted calls, unknown blocks and citations go back, and cited text joins without separators", async () => {
    const citation = { type: "web_search_result_location", url: "https://example.com" }
    const answer = await streamed([
      [{ ...search, input: {} }, json('{"query"'), json(':"q"}')],
      [found],
      [{ type: "novelty", size: 1 }, { type: "novelty_delta" }],
      [text, { type: "citations_delta", citation }],
      [{ type: "text", text: "gh" }]
    ])
    expect([answer.finishReason, textOf(answer.output)]).toEqual(["stop", "High"])
    expect((await requestFor(api, { prompt: [replayed(answer)] })).messages[0].content).toEqual([
      search,
      found,
      { type: "novelty", size: 1 },
      { ...text, citations: [citation] },
      { type: "text", text: "gh" }
    ])
  })

  it("a paused turn goes back last, in its container, and its rest joins it", async () => {
    const paused = replayed(await complete([text, search], "pause_turn", { container: { id: "box" } }))
    const body = await requestFor(api, { prompt: [user("Go"), paused] })
    expect([body.container, body.messages.at(-1)]).toEqual(["box", { role: "assistant", content: [text, search] }])
    const { messages } = await requestFor(api, {
      prompt: [user("Go"), paused, replayed(await complete([found])), user("More")]
    })
    expect(messages[1].content).toEqual([text, search, found])
  })

  it("a hosted call from an abandoned pause is left out", async () => {
    const paused = replayed(await complete([text, search], "pause_turn"))
    expect((await requestFor(api, { prompt: [user("Go"), paused, user("Stop")] })).messages[1].content).toEqual([text])
  })

  it("results share one user message, before any text, and failures are marked", async () => {
    const calls = assistant(toolCall("a"), toolCall("b"))
    const prompt = [calls, resultsFor(calls, { status: "denied", reason: "No" }), user("Hi")]
    const result = { type: "tool_result", content: "Denied: No", is_error: true }
    expect((await requestFor(api, { prompt })).messages[1].content).toEqual([
      { ...result, tool_use_id: "a" },
      { ...result, tool_use_id: "b" },
      text
    ])
  })

  it("empty and blank text is left out, and so is a message left empty or with only thinking", async () => {
    const thinking = replayed(await complete([{ type: "thinking", thinking: "Hm", signature: "sig" }], "max_tokens"))
    const blank = assistant({ type: "text", text: "\n\n" }, toolCall("a"))
    const prompt = [user("Hi"), replayed(await complete([])), thinking, user("Hi"), ...answered(blank)]
    expect((await requestFor(api, { prompt })).messages.slice(0, 2)).toEqual([
      { role: "user", content: [text, text] },
      { role: "assistant", content: [{ ...call, id: "a" }] }
    ])
  })
})

describe("usage", () => {
  const usage = {
    input_tokens: 2,
    cache_read_input_tokens: 30,
    cache_creation_input_tokens: 400,
    output_tokens: 9,
    output_tokens_details: { thinking_tokens: 4 },
    iterations: [
      { type: "compaction", input_tokens: 1_000, cache_creation_input_tokens: 50_000, output_tokens: 100 },
      { type: "message", input_tokens: 2, output_tokens: 9 }
    ]
  }

  it("cache reads and writes are added to the input, and thinking is not added to the output", async () => {
    expect((await complete([text], "end_turn", { usage })).usage).toEqual({
      inputTokens: 432,
      cachedInputTokens: 30,
      cacheWriteTokens: 400,
      outputTokens: 9,
      reasoningTokens: 4
    })
  })

  it("compaction is charged on top with countCompaction", async () => {
    const answer = await ask(
      anthropicAdapter({ send: async () => ({ content: [text], usage }), countCompaction: true })
    )
    expect(answer.usage).toMatchObject({ inputTokens: 51_432, cacheWriteTokens: 50_400, outputTokens: 109 })
  })
})

describe("requests", () => {
  it.each([
    [undefined, 5_000],
    [3_000, 2_999],
    [1_024, undefined]
  ])("under a cap of %s the thinking budget is %s", async (maxOutputTokens, budget) => {
    const body = await requestFor(api, { model: { controls: { maxOutputTokens } } }, { thinkingBudgetTokens: 5_000 })
    expect(body.thinking?.budget_tokens).toBe(budget)
  })

  it("a thinking budget below the minimum is refused", async () => {
    await expect(requestFor(api, {}, { thinkingBudgetTokens: 100 })).rejects.toThrow(/at least 1024/)
  })

  it("prompt caching marks the instructions and the conversation", async () => {
    const prompt = [{ role: "system", content: "Be brief" } as const, user("Hi")]
    const cache_control = { type: "ephemeral", ttl: "1h" }
    expect(await requestFor(api, { prompt }, { promptCaching: "1h" })).toMatchObject({
      system: [{ cache_control }],
      cache_control
    })
  })

  it("an output schema is closed, and its bounds move into the description", async () => {
    const properties = {
      minimum: { type: "integer", minimum: 1, description: "Cents" },
      kind: { $ref: "#/$defs/Kind" }
    }
    const $defs = { Kind: { type: "string", enum: ["a"] } }
    const { output_config } = await requestFor(api, { outputSchema: { type: "object", properties, $defs } })
    expect(output_config.format.schema).toEqual({
      type: "object",
      properties: { ...properties, minimum: { type: "integer", description: "Cents (minimum: 1)" } },
      $defs,
      additionalProperties: false
    })
  })

  const many = (count: number, schema: JsonObject) =>
    Object.fromEntries(Array.from({ length: count }, (_, n) => [`p${n}`, { ...schema }]))

  it.each<[string, JsonObject]>([
    [
      "recursion",
      { properties: { next: { $ref: "#/$defs/A" } }, $defs: { A: { type: "array", items: { $ref: "#/$defs/A" } } } }
    ],
    ["a record", { properties: { tags: { type: "object", additionalProperties: { type: "string" } } } }],
    ["a value of any type", { properties: { extra: {} } }],
    ["25 optional properties", { properties: many(25, { type: "string" }) }],
    ["17 unions", { properties: many(17, { type: ["string", "null"] }) }]
  ])("an output schema with %s goes in the instructions", async (_, schema) => {
    const body = await requestFor(api, { outputSchema: { type: "object", ...schema } })
    expect(body).not.toHaveProperty("output_config")
    expect(body.system).toContain(JSON.stringify(schema.properties))
  })
})

it("an unknown block is kept whatever its input is", async () => {
  const block = { type: "new_tool_use", id: "n", input: "print(1)" }
  const answer = await read("messages", { content: [block], stop_reason: "pause_turn" })
  expect((await requestFor("messages", { prompt: [replayed(answer)] })).messages[0].content).toEqual([block])
})
