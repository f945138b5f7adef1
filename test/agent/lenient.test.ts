import { Effect, Either, Schema } from "effect"
import { Agent, Harness, type Json, Policy, Tool } from "effect-harness"
import { describe, expect, it } from "vitest"
import { calling, inMemory, request } from "../harness/desk.js"
import { basics, fromJson, fromSchema, refusal, verdictOf } from "./support.js"

const outputOf = <A, I>(output: Schema.Schema<A, I>) => Agent.make("a", { instructions: "", output }).output
const refused = { fault: expect.any(String) }

const Line = Schema.Struct({ sku: Schema.String, note: Schema.optional(Schema.String) })
const Order = Schema.partial(
  Schema.Struct({
    lines: Schema.Array(Line),
    byId: Schema.Record({ key: Schema.String, value: Line }),
    pair: Schema.Tuple(Schema.String, Line),
    label: Schema.String,
    cleared: Schema.NullOr(Schema.String),
    either: Schema.Union(Schema.String, Line),
    count: Schema.Int,
    weight: Schema.Number,
    gift: Schema.Boolean,
    pay: Schema.Union(
      Schema.Struct({ by: Schema.Literal("card"), memo: Schema.optional(Schema.String) }),
      Schema.Struct({ by: Schema.Literal("cash"), memo: Schema.NullOr(Schema.String) })
    )
  })
)

describe.each([
  ["a tool with an Effect Schema", fromSchema(Order)],
  ["a tool with a JSON Schema", fromJson(fromSchema(Order).spec.inputSchema)],
  ["structured output", outputOf(Order)]
])("%s", (_, subject) => {
  it.each<[Json, Json]>([
    [{ label: null, cleared: null }, { cleared: null }],
    [{ lines: [{ sku: "a", note: null }] }, { lines: [{ sku: "a" }] }],
    [{ byId: { x: '{"sku":"a","note":null}' } }, { byId: { x: { sku: "a" } } }],
    [{ pair: '["[1]","{\\"sku\\":\\"a\\"}"]' }, { pair: ["[1]", { sku: "a" }] }],
    [
      { lines: "[]", label: "[]", either: '{"sku":"a"}' },
      { lines: [], label: "[]", either: '{"sku":"a"}' }
    ],
    [
      { count: "3", gift: "false" },
      { count: 3, gift: false }
    ],
    [{ pay: { by: "card", memo: null } }, { pay: { by: "card" } }],
    [{ pay: '{"by":"cash","memo":null}' }, { pay: { by: "cash", memo: null } }],
    [JSON.stringify(JSON.stringify({ count: 1, label: null })), { count: 1 }],
    ['{"weight":5.97e24,"count":9007199254740991}', { weight: 5.97e24, count: 9007199254740991 }],
    ['{"label":"\\\\\\" 12345678901234567891"}', { label: '\\" 12345678901234567891' }]
  ])("reads %j as %j", (given, meant) => {
    expect(verdictOf(subject.check(given))).toEqual(meant)
  })

  it.each<[Json]>([
    [{ lines: [{ sku: null }] }],
    [{ lines: [null] }],
    [{ byId: { x: null } }],
    [{ lines: '[{"sku":"a"}' }],
    [{ lines: "[{sku:'a'}]" }],
    [{ weight: "1.200" }],
    [{ weight: "" }],
    [{ label: 5 }],
    [{ count: 1e18 }],
    [`{"lines":${"[".repeat(5_000)}${"]".repeat(5_000)}}`]
  ])("does not guess at case %#", (given) => {
    expect(verdictOf(subject.check(given))).toEqual(refused)
  })

  it.each<[Json]>([
    ['{"weight":1000000000000000001}'],
    ['{"weight":-9007199254740993}'],
    ['{"weight":9007199254740993.0}'],
    ['{"weight":1e999}'],
    [{ weight: "1000000000000000001" }],
    [JSON.parse('{"weight":1234567890123456789}')]
  ])("refuses to round %j", (given) => {
    expect(verdictOf(subject.check(given))).toEqual({ fault: expect.stringContaining("too large to be held exactly") })
  })

  it("answers without a fiber", () => {
    for (const given of [{}, { label: null }, { label: 1 }]) expect(Either.isEither(subject.check(given))).toBe(true)
  })
})

it("a union with two readings is refused", () => {
  const shape = (a: string, b: string) => ({ properties: { a: { type: a }, b: { type: b } } })
  const tool = fromJson({ anyOf: [shape("array", "string"), shape("string", "array")] })
  expect(verdictOf(tool.check({ a: "[]", b: "[]" }))).toEqual(refused)
})

it("a recursive union is repaired at any depth, without trying every path", () => {
  const node = (op: string) => ({ type: "object", properties: { op: { const: op }, of: { $ref: "#" } } })
  const nest = (leaf: Json) => Array.from({ length: 100 }).reduce<Json>((of) => ({ op: "b", of }), leaf)
  const tool = fromJson({ anyOf: [node("a"), node("b"), node("c")] })
  expect(verdictOf(tool.check(nest({ op: "c", of: null })))).toEqual(nest({ op: "c" }))
})

it("a Schema with effects is lenient too", async () => {
  const tool = fromSchema(
    Schema.Struct({ line: Line.pipe(Schema.filterEffect(() => Effect.promise(async () => true))) })
  )
  expect((await Effect.runPromise(tool.check({ line: '{"sku":"a"}' }))).json).toEqual({ line: { sku: "a" } })
})

it("a Schema's fault names every value that is allowed", () => {
  const tool = fromSchema(Schema.Struct({ day: Schema.Literal(1, 2, 3, 4, 5, 6, 7) }))
  expect(refusal(tool, { day: 8 })).toBe("day: Expected 1 or 2 or 3 or 4 or 5 or 6 or 7, actual 8")
})

it("the rule and the approver see what will run", async () => {
  const seen: Array<unknown> = []
  const pay = Tool.make("pay", { ...basics, input: Order, effect: "write" })
  const agent = Agent.make("desk", {
    instructions: "",
    tools: [pay],
    policy: {
      pay: ({ input }) => {
        seen.push(input)
        return Policy.ask("always")
      }
    }
  })
  const provider = calling({ name: "pay", input: { lines: '[{"sku":"a"}]', label: null } })
  const outcome = await Harness.run(agent, request).pipe(Effect.provide(provider), inMemory(), Effect.runPromise)
  const input = { lines: [{ sku: "a" }] }
  expect([seen, outcome]).toEqual([[input], expect.objectContaining({ pending: [expect.objectContaining({ input })] })])
})

describe("an answer with prose", () => {
  it.each([
    'Sure:\n```json\n{"sku":"}"}\n```\nAnything else?',
    'As [1] and [the docs](x) say of {items}, it is {"sku":"}","note":null}. Done.',
    'Sorry :-[\n```json\n{"sku":"}"}\n```\nIts weight is in (0, 1].',
    '{"sku":"}"}\nAgain: {"sku":"}"}'
  ])("%j gives its one value", (answer) => {
    expect(verdictOf(outputOf(Line).check(answer))).toEqual({ sku: "}" })
  })

  it.each([
    'Either {"sku":"a"} or {"sku":"b"}',
    'Like {"sku":"a"}, so: {"sku":"b',
    'Here: {"all":[{"sku":"a"}',
    'Like ```{"sku":"a"}```, so: {"sku":"b',
    'Here: [{"sku":"a"}]',
    'Here: {all: {"sku":"a"}}',
    'Here: {"sku":"a"}, "note":"b"}',
    'Here: {"sku":"a","n":12345678901234567891}'
  ])("%j is refused", (answer) => {
    expect(verdictOf(outputOf(Line).check(answer))).toEqual(refused)
  })

  it("gives a list, but takes no citation for one", () => {
    const { check } = outputOf(Schema.Array(Schema.Number))
    const answers = ['So: {"value":[1]}', "So:\n```\n[2]\n```", "I cannot say, see [3]."]
    expect(answers.map((answer) => verdictOf(check(answer)))).toEqual([[1], [2], refused])
  })

  it("stays whole where the output is text", () => {
    const { check } = outputOf(Schema.String)
    expect(['Send {"a":"b"}', 'So: {"value":"b"}'].map((text) => verdictOf(check(text)))).toEqual([
      'Send {"a":"b"}',
      "b"
    ])
  })

  it("is quoted without half a character", () => {
    for (const answer of ["🙂 no", `[${"1,".repeat(20)}🙂${"🙂".repeat(20)}`])
      expect(Effect.runSync(Effect.flip(outputOf(Line).check(answer)))).not.toMatch(/\p{Cs}/u)
  })
})

it("null for another member's property is absent, but a value or an unknown name is refused", () => {
  const member = (by: string, field: string) => ({
    properties: { by: { const: by }, [field]: { type: "string" } },
    required: ["by"],
    additionalProperties: false
  })
  const { check } = fromJson({
    oneOf: [member("card", "last4"), { $ref: "#/$defs/bank" }],
    $defs: { bank: member("bank", "iban") }
  })
  expect(verdictOf(check({ by: "card", last4: "1234", iban: null }))).toEqual({ by: "card", last4: "1234" })
  expect(verdictOf(check({ by: "bank", last4: null, iban: null }))).toEqual({ by: "bank" })
  expect(verdictOf(check({ by: "card", iban: "DE1" }))).toEqual(refused)
  expect(verdictOf(check({ by: "card", ibna: null }))).toEqual(refused)
})
