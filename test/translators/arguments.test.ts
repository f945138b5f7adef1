import * as fc from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import { roundedIn } from "../../src/contract/exactNumbers.js"
import { keepingArgumentText } from "../../src/wire/numbers.js"
import { type Api, callsOf, chunk, frame, iterable, read } from "./support.js"

const chatCall = { id: "c", function: { name: "t", arguments: "ARGS" } }
const item = { type: "function_call", call_id: "c", name: "t", arguments: "ARGS" }
const block = { type: "tool_use", id: "c", name: "t", input: "ARGS" }
const closing = [{ type: "message_delta", delta: { stop_reason: "tool_use" } }, { type: "message_stop" }]

/** A body or a stream, and whether the arguments are in it as text or as an object. */
const carriers: Array<[Api, string, object | Array<object>, Array<"text" | "object">]> = [
  ["chat-completions", "body", { choices: [{ message: { tool_calls: [chatCall] } }] }, ["text", "object"]],
  ["chat-completions", "stream", [chunk({ tool_calls: [chatCall] }, "tool_calls")], ["text", "object"]],
  ["responses", "body", { output: [item] }, ["text", "object"]],
  ["responses", "stream", [{ type: "response.completed", response: { output: [item] } }], ["text", "object"]],
  ["messages", "body", { content: [block] }, ["text", "object"]],
  [
    "messages",
    "opening event",
    [{ type: "content_block_start", index: 0, content_block: block }, ...closing],
    ["object"]
  ],
  [
    "messages",
    "stream",
    [
      { type: "content_block_start", index: 0, content_block: { ...block, input: {} } },
      { type: "content_block_delta", index: 0, delta: { type: "input_json_delta", partial_json: "ARGS" } },
      ...closing
    ],
    ["text"]
  ]
]

const rounded = [
  ...["9007199254740993", "-1234567890123456789", "1234567890123456789.0", "1.234567890123456789e18"],
  ...["9223372036854775808", "1234567890123456800", "0.12345678901234567891", "1e400", "1E-400"]
]
const kept = [
  "9007199254740991",
  "9007199254740992",
  "6.022e23",
  "0.30000000000000004",
  "1.50000000000000000000",
  "0e9"
]

describe.each(carriers)("%s %s", (api, _, carrier, forms) => {
  const filled = (text: string, json: string) => text.replace('"ARGS"', () => json)
  const callWith = async (json: string) => {
    const text = Array.isArray(carrier) ? carrier.map(frame).join("") : JSON.stringify(carrier)
    return callsOf((await read(api, new Response(filled(text, json)))).output)[0]
  }

  it.each(forms)("refuses a number that parsing would change, and no other, in arguments as %s", async (form) => {
    for (const number of [...rounded, ...kept]) {
      const json = `{"note": "}\\" 12345678901234567890123", "input": {"ids": [1, ${number}]}}`
      const call = await callWith(form === "text" ? JSON.stringify(json) : json)
      expect(call).toMatchObject(kept.includes(number) ? { input: JSON.parse(json) } : { input: null, rawInput: json })
    }
  })

  if (forms.includes("text")) {
    it("undoes double encoding, with the same care for numbers", async () => {
      const twice = (json: string) => callWith(JSON.stringify(JSON.stringify(json)))
      expect(await twice('{"days":2}')).toMatchObject({ input: { days: 2 } })
      for (const json of ['{"id":9007199254740993}', '{"days":', "words"]) expect((await twice(json))?.input).toBeNull()
    })
  }

  if (forms.includes("object")) {
    it("refuses a large integer that an SDK has parsed, and shows none of its wrong digits", async () => {
      const parsed = JSON.parse(filled(JSON.stringify(carrier), '{"id":1234567890123456789}'))
      const [call] = callsOf((await read(api, Array.isArray(parsed) ? iterable(parsed) : parsed)).output)
      expect(call).toMatchObject({ input: null, rawInput: '{"id":<a number whose digits were lost>}' })
    })
  }
})

it("a hosted call is kept whatever its numbers are", async () => {
  const body = '{"content":[{"type":"mcp_tool_use","id":"m","input":{"id":9007199254740993}}]}'
  expect((await read("messages", new Response(body))).output).toMatchObject([{ type: "native" }])
})

it("whatever JSON.stringify wrote of safe numbers loses no digits, and keeps its meaning", () => {
  const safe = fc.double({ min: -9e15, max: 9e15, noNaN: true })
  const property = fc.property(fc.array(fc.oneof(safe, fc.string())), (values) => {
    const json = JSON.stringify({ input: { values }, after: values })
    expect(roundedIn(json) !== undefined).toBe(false)
    expect(JSON.parse(keepingArgumentText(json))).toMatchObject(JSON.parse(json))
  })
  fc.assert(property, { seed: 1 })
})
