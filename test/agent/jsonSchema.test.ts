import { Schema } from "effect"
import { InvalidDefinition, type Json } from "effect-harness"
import { expect, it } from "vitest"
import { z } from "zod"
import { fromJson, refusal, verdictOf } from "./support.js"

const withField = (field: unknown, root: object = {}) =>
  fromJson({ type: "object", properties: { field }, required: ["field"], ...root })
const text = (pattern: string) => ({ type: "string", pattern })
const word = { $defs: { word: { type: "string" } } }

it.each<[unknown, Array<Json>, Array<Json>, object?]>([
  [text("^\\d\\-\\_\\@$"), ["1-_@"], ["1-_"]],
  [text("^[\\w-.]+$"), ["a-b.c"], ["a,b"]],
  [text("^\\p{L}+\\-[.-\\d]$"), ["été-1", "a--"], ["p{L}-1"]],
  [text("(?i)\\A(?P<code>ab)\\Z"), ["AB"], ["AabZ"]],
  [text("^{\\w+}$"), ["{a}"], ["a"]],
  [text("^[[:alpha:]_][[:digit:][:punct:]]+$"), ["a1[", "_~"], ["11", "a:]a"]],
  [text("^(?P<one>[ab])(?P=one)c{,2}$"), ["aa", "bbcc"], ["ab", "aaccc"]],
  [text("^.$"), ["🙂"], ["ab"]],
  [{ patternProperties: { "^x\\-": { type: "boolean" } } }, [{ "x-a": true }], [{ "x-a": 1 }]],
  [{ minimum: 1, exclusiveMinimum: true, maximum: 3, exclusiveMaximum: false }, [2, 3], [1, 4]],
  [{ maximum: 3, exclusiveMaximum: true }, [2], [3], { $schema: "http://json-schema.org/draft-04/schema#", id: "a" }],
  [{ type: "number", multipleOf: 0.01 }, [19.99, 0.07, 123456789.12], [19.999]],
  [{ multipleOf: 1e9 }, [2e9], [2e9 + 1]],
  [{ type: "string", nullable: true }, [null, "a"], [1]],
  [{ type: "string", enum: ["a"], nullable: true }, [null, "a"], ["b"]],
  [{ $ref: "#/$defs/word", nullable: true }, [null, "a"], [1], word],
  [{ type: "string", oneOf: [{ const: "a" }], nullable: true }, [null, "a"], ["b"]],
  [{ $ref: "#/$defs/word", nullable: false }, ["a"], [null], word],
  [
    { $ref: "#/components/schemas/n" },
    [2],
    [1],
    { components: { schemas: { n: { minimum: 1, exclusiveMinimum: true } } } }
  ],
  [{ required: true, properties: { a: { required: true }, b: { required: false } } }, [{ a: 1 }], [{ b: 1 }]],
  [{ items: { $ref: "#" } }, [[{ field: [] }]], [[{}]]],
  [{ items: { $ref: "#" } }, [[{ field: [] }]], [[{}]], { $id: "https://example.com/tree" }],
  [{ properties: { yes: true, no: false } }, [{ yes: 1 }], [{ no: 1 }]],
  [{ items: [{ type: "string" }], additionalItems: false }, [["a"]], [[1], ["a", "b"]]],
  [{ type: "OBJECT", properties: [], required: null, description: null, $id: "#/properties/field" }, [{}], [1]],
  [{ properties: { id: { const: { id: 1, nullable: true } } } }, [{ id: { id: 1, nullable: true } }], [{ id: {} }]]
])("%j takes %j and refuses %j", (field, fitting, others, root) => {
  const tool = withField(field, root)
  for (const field of fitting) expect(verdictOf(tool.check({ field }))).toEqual({ field })
  for (const field of others) expect(refusal(tool, { field })).toContain("input/field")
})

it.each([{}, { properties: {} }, { type: ["object", "null"] }, { type: "object", nullable: true }])(
  "the root %j takes only objects",
  (root) => {
    const tool = fromJson(root)
    expect([tool.spec.inputSchema.type, refusal(tool, null)]).toEqual(["object", "input must be object"])
  }
)

it("a valid schema is offered as it was written", () => {
  const written = {
    $schema: "http://json-schema.org/draft-07/schema#",
    type: "object",
    properties: { pair: { items: [{ type: "string", nullable: true, default: null }] } },
    required: []
  }
  expect(fromJson(written).spec.inputSchema).toStrictEqual(written)
})

it.each<[object, Json, string]>([
  [{ enum: ["s", "m", 3] }, "xl", 'input/field must be one of ["s","m",3]'],
  [{ const: "s" }, "xl", 'input/field must be "s"'],
  [{ additionalProperties: false }, { tip: 1 }, 'input/field must not have the property "tip"'],
  [{ unevaluatedProperties: false }, { tip: 1 }, 'input/field must not have the property "tip"'],
  [{ multipleOf: 5 }, 7, "input/field must be a multiple of 5"]
])("the fault under %j says how to correct it", (schema, field, fault) => {
  expect(refusal(withField(schema), { field })).toBe(fault)
})

it.each<[string, unknown, string]>([
  ["a dangling $ref", { properties: { a: { $ref: "#/$defs/gone" } } }, "#/$defs/gone"],
  ["a pattern that would change its meaning", { properties: { a: text("^\\h+$") } }, "Invalid regular expression"],
  ["a list", { type: "array" }, "must be an object"],
  ["a zod schema", z.object({ a: z.number() }), "plain JSON Schema"],
  ["a zod schema in a property", { type: "object", properties: { amount: z.number() } }, "amount is not JSON"],
  ["a Standard Schema", { type: "object", "~standard": { validate: () => ({}) } }, "validate is not JSON"],
  ["an Effect Schema", Schema.Struct({}), "Tool.make"],
  ["an instance", new (class Shape {})(), "plain JSON Schema"],
  ["nothing", undefined, "plain JSON Schema"],
  ["a bare map of properties", { amount: { type: "number" } }, "amount is not a keyword"]
])("%s is refused as an inputSchema", (_, schema, fault) => {
  expect(() => fromJson(schema as object)).toThrow(InvalidDefinition)
  expect(() => fromJson(schema as object)).toThrow(fault)
})

it("a zod schema that was converted validates", () => {
  expect(refusal(fromJson(z.toJSONSchema(z.object({ a: z.number() }))), { a: true })).toBe("input/a must be number")
})
