import { Ajv2020 } from "ajv/dist/2020.js"
import { describe, expect, it } from "vitest"
import type { Json, JsonObject } from "../../src/contract/Json.js"
import { objectRoot } from "../../src/wire/jsonSchema.js"
import { apis, lookup, requestFor } from "./support.js"

const string = { type: "string" }
const number = { type: "number" }
const struct = (properties: JsonObject) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false
})
const card = struct({ by: { const: "card" }, last4: string })
const bank = struct({ by: { const: "bank" }, iban: string })
const payments = [
  { by: "card", last4: "1" },
  { by: "bank", iban: "x" }
]
const field = (schema: Json, fits: Array<Json>, wrong: Json): [JsonObject, Array<Json>, Json] => [
  struct({ v: schema }),
  fits.map((v) => ({ v })),
  { v: wrong }
]

/** A schema, values that fit it, and one that even its wider translation refuses. */
const kinds: Record<string, [JsonObject, Array<Json>, Json]> = {
  "a union root": [{ type: "object", anyOf: [card, bank] }, payments, { by: "cash" }],
  "a root of references": [
    { oneOf: [{ $ref: "#/definitions/a~1b" }, { anyOf: [bank] }], definitions: { "a/b": card } },
    payments,
    { iban: "x" }
  ],
  "an intersection root": [
    {
      allOf: [{ properties: { a: number }, required: ["a"] }, { properties: { b: string } }],
      not: { required: ["c"] }
    },
    [{ a: 1, b: "x" }],
    { b: "x" }
  ],
  "a recursive root": [
    { $ref: "#/$defs/Node", $defs: { Node: struct({ kids: { type: "array", items: { $ref: "#/$defs/Node" } } }) } },
    [{ kids: [{ kids: [] }] }],
    { kids: [1] }
  ],
  "a reference into a branch": [
    { anyOf: [struct({ a: string }), struct({ b: { $ref: "#/anyOf/0/properties/a" } })] },
    [{ a: "x" }, { b: "x" }],
    { b: 1 }
  ],
  "a reference by id": [
    { $id: "Node", ...struct({ kids: { type: "array", items: { $ref: "Node" } } }) },
    [{ kids: [{ kids: [] }] }],
    { kids: [1] }
  ],
  "a tuple": field({ type: "array", items: [string, number], additionalItems: false }, [["a", 1]], ["a", 1, 1]),
  "a tuple with a rest": field({ type: "array", prefixItems: [string], items: number }, [["a", 1, 2]], [true]),
  "an array with no items": field({ anyOf: [{ type: ["array", "null"] }] }, [[1, "a"], null], 1),
  "a boolean bound": field({ ...number, minimum: 0, exclusiveMinimum: true, exclusiveMaximum: false }, [0.5], 0),
  "a nullable enum": field({ ...string, enum: ["a"], nullable: true }, ["a", null], "b"),
  "a nullable allOf": field({ nullable: true, allOf: [string] }, ["a", null], 1),
  "a Unicode pattern": field({ ...string, pattern: "^\\p{L}+$" }, ["é"], 1)
}

describe.each(apis)("%s", (api) => {
  it.each(Object.entries(kinds))("takes %s as a tool's input and as the output", async (_, [schema, fits, wrong]) => {
    const body = await requestFor(api, { tools: [{ ...lookup, inputSchema: schema }], outputSchema: schema })
    const [tool] = body.tools
    const output = body.response_format?.json_schema ?? (body.text ?? body.output_config)?.format
    const input = tool.function?.parameters ?? tool.parameters ?? tool.input_schema
    for (const sent of output ? [input, output.schema] : [input]) {
      expect(sent.type).toBe("object")
      expect(Object.keys(sent).join()).not.toMatch(/Of|not|\$ref/)
      JSON.stringify(sent, (key, value) => {
        expect(["nullable", "prefixItems", "additionalItems", "pattern"]).not.toContain(key)
        if ([value?.type].flat().includes("array")) expect(value.items?.constructor).toBe(Object)
        return value
      })
      const validate = new Ajv2020({ strict: false }).compile(sent)
      expect(fits.filter((value) => !validate(value))).toEqual([])
      if (sent === input) expect(validate(wrong)).toBe(false)
    }
  })
})

it("what a translation cannot say is in its description", () => {
  expect(objectRoot({ anyOf: [card, bank] }).description).toContain(JSON.stringify([card, bank]))
  const { properties } = objectRoot(struct({ seat: { type: "array", prefixItems: [string, number], maxItems: 2 } }))
  expect(properties).toMatchObject({
    seat: { description: `(items in this order: ${JSON.stringify([string, number])})` }
  })
})

it("data, and properties that are named like keywords, are left alone", () => {
  const schema = struct({ nullable: string, $id: string, items: { type: "object", default: { type: "array" } } })
  expect(objectRoot(schema)).toEqual(schema)
})

it("a schema is translated once", () => {
  const schema = { anyOf: [card, bank] }
  expect(objectRoot(schema)).toBe(objectRoot(schema))
})
