import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { LoopbackServer } from "effect-harness/testing"

const post = async (url: string, body: object) => {
  const response = await fetch(url, { method: "POST", body: JSON.stringify({ model: "m", ...body }) })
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
