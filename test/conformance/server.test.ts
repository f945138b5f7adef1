import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { LoopbackServer } from "effect-harness/testing"

const post = async (url: string, body: object, headers: Record<string, string> = {}) => {
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify({ model: "m", ...body }) })
  return { status: response.status, body: await response.json() }
}

/** Takes a real first answer from the server, builds a follow-up from it, and gives the refusal, if any. */
const followUp = <Answer>(path: string, first: object, second: (answer: Answer) => object) =>
  Effect.gen(function* () {
    const server = yield* LoopbackServer.make([{ reasoning: "Hm", calls: [{ name: "lookup", id: "c1" }] }, "Done"])
    const answer = yield* Effect.promise(() => post(server.url + path, first))
    const { status } = yield* Effect.promise(() => post(server.url + path, second(answer.body)))
    const refusal = server.requests[1]?.refusal
    expect(status).toBe(refusal === undefined ? 200 : 400)
    return refusal ?? "accepted"
  })

const user = { role: "user", content: "Hi" }
type Item = Record<string, unknown>

describe("Chat Completions", () => {
  const result = { role: "tool", tool_call_id: "c1", content: "ok" }
  const call = (id: string, input = "{}") => ({
    role: "assistant",
    tool_calls: [{ id, type: "function", function: { name: "lookup", arguments: input } }]
  })
  const altered = [{ type: "reasoning.text", text: "Hm", signature: "forged" }]
  const cases: Array<[string, (said: Item) => Array<object>, string]> = [
    ["a faithful replay", (said) => [said, result], "accepted"],
    ["a call without its result", (said) => [said, user], "no result"],
    ["a result without its call", () => [result], "no open call"],
    ["a second result", (said) => [said, result, result], "no open call"],
    ["an id of 41 characters", () => [call("x".repeat(41))], "tool_calls.id"],
    ["broken arguments", () => [call("c1", '{"a":'), result], "must be an object"],
    ["an altered signature", (said) => [{ ...said, reasoning_details: altered }, result], "signature"],
    ["an empty text block", () => [{ role: "user", content: [{ type: "text", text: "" }] }], "empty"],
    ["an empty assistant message", () => [{ role: "assistant", content: null }, user], "needs content"]
  ]
  for (const [name, rest, verdict] of cases) {
    it.scopedLive(`${name}: ${verdict}`, () =>
      followUp("/v1/chat/completions", { messages: [user] }, (answer: { choices: [{ message: Item }] }) => ({
        messages: [user, ...rest(answer.choices[0].message)]
      })).pipe(Effect.map((refusal) => expect(refusal).toContain(verdict)))
    )
  }

  it.scopedLive("refuses a strict schema with an optional property", () => {
    const parameters = { type: "object", properties: { a: { type: "string" } }, additionalProperties: false }
    const tools = [{ type: "function", function: { name: "lookup", strict: true, parameters } }]
    return followUp("/v1/chat/completions", { messages: [user] }, () => ({ messages: [user], tools })).pipe(
      Effect.map((refusal) => expect(refusal).toContain("must require a"))
    )
  })
})

describe("Responses", () => {
  const result = { type: "function_call_output", call_id: "c1", output: "ok" }
  const anonymous = (item: Item) => ({ ...item, id: undefined })
  const cases: Array<[string, (reasoning: Item, call: Item) => Array<object>, string]> = [
    ["a faithful replay", (reasoning, call) => [reasoning, call, result], "accepted"],
    ["a replay with no ids", (reasoning, call) => [anonymous(reasoning), anonymous(call), result], "accepted"],
    ["a call without its result", (reasoning, call) => [reasoning, call], "no result"],
    ["orphan reasoning", (reasoning) => [anonymous(reasoning), user], "following item"],
    ["reasoning whose call lost its id", (reasoning, call) => [reasoning, anonymous(call), result], "following item"],
    ["a call without its reasoning", (_, call) => [call, result], "required 'reasoning' item"],
    [
      "altered reasoning",
      (reasoning, call) => [{ ...reasoning, encrypted_content: "SG0=.x" }, call, result],
      "verified"
    ],
    ["unstored reasoning", (reasoning, call) => [{ ...reasoning, encrypted_content: null }, call, result], "persisted"],
    ["a bad item id", (_, call) => [{ ...call, id: "toolu_1" }, result], "function_call.id"],
    [
      "text before the result",
      (_, call) => [anonymous(call), { role: "assistant", content: "x" }, result],
      "no result"
    ],
    ["an empty text block", () => [{ role: "user", content: [{ type: "input_text", text: "" }] }], "empty"]
  ]
  for (const [name, rest, verdict] of cases) {
    it.scopedLive(`${name}: ${verdict}`, () =>
      followUp("/v1/responses", { input: [user] }, (answer: { output: [Item, Item] }) => ({
        store: false,
        input: [user, ...rest(...answer.output)]
      })).pipe(Effect.map((refusal) => expect(refusal).toContain(verdict)))
    )
  }

  it.scopedLive("continues a stored response, and refuses one that was not stored", () =>
    Effect.gen(function* () {
      const next = (answer: { id: string }) => ({ previous_response_id: answer.id, input: [result] })
      expect(yield* followUp("/v1/responses", { input: "Hi" }, next)).toBe("accepted")
      expect(yield* followUp("/v1/responses", { input: "Hi", store: false }, next)).toContain("not found")
    })
  )
})

describe("Messages", () => {
  const result = { type: "tool_result", tool_use_id: "c1", content: "ok" }
  const turn = (said: Array<object>, answer: Array<object> = [result]) => [
    { role: "assistant", content: said },
    { role: "user", content: answer }
  ]
  const cases: Array<[string, (thinking: Item, call: Item) => Array<object>, string]> = [
    ["a faithful replay", (thinking, call) => turn([thinking, call]), "accepted"],
    ["a call without its result", (_, call) => turn([call], [{ type: "text", text: "Hi" }]), "no result"],
    ["text before the result", (_, call) => turn([call], [{ type: "text", text: "Hi" }, result]), "cannot hold"],
    ["a bad id", (_, call) => turn([{ ...call, id: "call:1" }]), "tool_use.id"],
    ["an id used in two turns", (_, call) => [...turn([call]), ...turn([call])], "unique"],
    ["altered thinking", (thinking, call) => turn([{ ...thinking, thinking: "Hmm" }, call]), "signature"],
    ["an empty text block", (_, call) => turn([{ type: "text", text: "" }, call]), "empty"],
    ["an empty message", () => turn([]), "must have content"]
  ]
  for (const [name, rest, verdict] of cases) {
    it.scopedLive(`${name}: ${verdict}`, () =>
      followUp("/v1/messages", { max_tokens: 9, messages: [user] }, (answer: { content: [Item, Item] }) => ({
        max_tokens: 9,
        messages: [user, ...rest(...answer.content)]
      })).pipe(Effect.map((refusal) => expect(refusal).toContain(verdict)))
    )
  }
})

const refusalOf = (path: string, body: object) =>
  Effect.gen(function* () {
    const server = yield* LoopbackServer.make(() => "Done")
    yield* Effect.promise(() => post(`${server.url}/v1/${path}`, body))
    return server.requests[0]?.refusal ?? "accepted"
  })

const withSchema = {
  "chat/completions": (parameters: object) => ({
    messages: [user],
    tools: [{ type: "function", function: { name: "t", parameters } }]
  }),
  responses: (parameters: object) => ({ input: [user], tools: [{ type: "function", name: "t", parameters }] }),
  messages: (input_schema: object) => ({ max_tokens: 9, messages: [user], tools: [{ name: "t", input_schema }] })
}
const holding = (schema: object) => ({ type: "object", properties: { a: { anyOf: [schema] } } })

describe.each(Object.entries(withSchema))("a schema on %s", (path, request) => {
  it.scopedLive.each([
    [{ type: "object", oneOf: [{}, {}] }, "oneOf"],
    [holding({ type: "array", items: [{}, {}] }), "one schema"],
    [holding({ minimum: 0, exclusiveMinimum: true }), "must be a number"],
    [holding({ type: ["array", "null"] }), path === "messages" ? "accepted" : "needs items"],
    [{ type: "object", properties: { items: { const: { items: [], type: "array" } } } }, "accepted"]
  ] as const)("%j", ([schema, verdict]) =>
    Effect.map(refusalOf(path, request(schema)), (refusal) => expect(refusal).toContain(verdict))
  )
})

const withTool = withSchema["chat/completions"]({ type: "object" })
const claude = (model: string, fields: object) => ({ model, max_tokens: 4_000, messages: [user], ...fields })
const budgeted = { thinking: { type: "enabled", budget_tokens: 2_000 } }
const called = { role: "assistant", tool_calls: [{ id: "c1", function: { name: "t", arguments: "{}" } }] }
const afterResult = (content: unknown) => [user, called, { role: "tool", tool_call_id: "c1", content }, user]

it.scopedLive.each([
  ["chat/completions", { ...withTool, model: "gpt-5.6-terra" }, "/v1/responses"],
  ["chat/completions", { ...withTool, model: "gpt-6-luna", reasoning_effort: "none" }, "accepted"],
  ["chat/completions", { ...withTool, model: "gpt-6.1-sol", reasoning_effort: "none" }, "/v1/responses"],
  ["chat/completions", { ...withTool, model: "gpt-35-turbo" }, "accepted"],
  ["chat/completions", { messages: [user], model: "gpt-6-luna" }, "accepted"],
  ["chat/completions", { messages: afterResult("ok"), model: "devstral-small" }, "directly after"],
  ["chat/completions", { messages: afterResult("ok") }, "accepted"],
  ["chat/completions", { messages: afterResult([{ type: "image_url", image_url: { url: "u" } }]) }, "only text"],
  ["chat/completions", { messages: [] }, "empty"],
  ["responses", { input: [] }, "empty"],
  ["messages", claude("claude-sonnet-5-5", budgeted), "thinking.type.adaptive"],
  ["messages", claude("claude-sonnet-4-6", { ...budgeted, max_tokens: 128_000 }), "accepted"],
  ["messages", claude("claude-haiku-4-5", { thinking: { type: "adaptive" } }), "no adaptive"],
  ["messages", claude("claude-haiku-4-5", { max_tokens: 64_001 }), "at most 64000"],
  ["messages", claude("m", { thinking: { type: "adaptive", block_binding: {} } }), "anthropic-beta"],
  ["messages", claude("m", { system: "Half \ud83d" }), "surrogate"],
  ["messages", claude("m", { system: "Whole 😀" }), "accepted"]
] as const)("request %# has its verdict", ([path, body, verdict]) =>
  Effect.map(refusalOf(path, body), (refusal) => expect(refusal).toContain(verdict))
)

it.scopedLive("Claude's thinking is bound to what came before it", () =>
  Effect.gen(function* () {
    const server = yield* LoopbackServer.make(() => ({ reasoning: "Hm", text: "Yes" }))
    const headers = { "anthropic-beta": "thinking-binding-controls-2026-08-01" }
    const ask = (said: Array<Array<Item>>, fields: object = {}) => {
      const messages = [user, ...said.flatMap((content) => [{ role: "assistant", content }, user])]
      const body = claude("claude-sonnet-5-5", { system: "Help.", messages, ...fields })
      return Effect.map(
        Effect.promise(() => post(`${server.url}/v1/messages`, body, headers)),
        ({ body }) => body.content ?? body.error.message
      )
    }
    const first = yield* ask([])
    const second = yield* ask([first])
    const third = yield* ask([first, second])
    const cached = { system: [{ type: "text", text: "Help.", cache_control: { type: "ephemeral" } }], max_tokens: 9 }
    const dropping = { thinking: { type: "adaptive", block_binding: { prefix_mismatch_behavior: "drop_block" } } }
    for (const safe of [
      ask([first], cached),
      ask([first.slice(1), second]),
      ask([first], { system: "New.", ...dropping })
    ]) {
      expect(yield* safe).toHaveLength(2)
    }
    for (const unsafe of [
      ask([first], { system: "New." }),
      ask([first], { tools: [{ name: "t", input_schema: { type: "object" } }] }),
      ask([second]),
      ask([first, second.slice(1), third])
    ]) {
      expect(yield* unsafe).toContain("bound to a different conversation")
    }
  })
)

it.scopedLive("a script sees the images in a result", () =>
  Effect.gen(function* () {
    const server = yield* LoopbackServer.make(({ results }) => ({ output: results }))
    const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } }
    const messages = [
      { role: "assistant", content: [{ type: "tool_use", id: "c1", name: "t", input: {} }] },
      { role: "user", content: [{ type: "tool_result", tool_use_id: "c1", content: [image] }] }
    ]
    const input = [
      { type: "function_call", call_id: "c1", name: "t", arguments: "{}" },
      {
        type: "function_call_output",
        call_id: "c1",
        output: [{ type: "input_image", image_url: "data:image/png;base64,AAAA" }]
      }
    ]
    const viaMessages = yield* Effect.promise(() => post(`${server.url}/v1/messages`, { max_tokens: 9, messages }))
    const viaResponses = yield* Effect.promise(() => post(`${server.url}/v1/responses`, { input }))
    for (const [{ text }] of [viaMessages.body.content, viaResponses.body.output[0].content]) {
      expect(JSON.parse(text)[0].attachments).toEqual([{ type: "image", mediaType: "image/png", data: "AAAA" }])
    }
  })
)

it.scopedLive("a script sees the raw request, and what it throws is the call's error", () =>
  Effect.gen(function* () {
    const server = yield* LoopbackServer.make(({ request }) => {
      throw new Error(`${request?.path} ${request?.body.user}`)
    })
    const { body } = yield* Effect.promise(() =>
      post(`${server.url}/v1/chat/completions?beta=true`, { messages: [user], user: "sam" })
    )
    expect(body.error.message).toBe("The script threw: Error: /v1/chat/completions sam")
  })
)
