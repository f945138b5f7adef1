import * as fc from "effect/FastCheck"
import { isJsonObject, type Json, type JsonObject, listOf, objectOf } from "../../../contract/Json.js"
import { valueAt } from "../paths.js"

/** Below this, only what is required is generated, so that a recursive schema ends. */
const FULL_DEPTH = 4
const MAX_DEPTH = 12

const anything: fc.Arbitrary<Json> = fc.oneof(fc.string(), fc.integer(), fc.boolean(), fc.constant(null))

const instant = fc.integer({ min: 0, max: 4e12 }).map((millis) => new Date(millis).toISOString())

const formats: ReadonlyMap<Json | undefined, () => fc.Arbitrary<string>> = new Map([
  ["uuid", () => fc.uuid()],
  ["email", () => fc.emailAddress()],
  ["uri", () => fc.webUrl()],
  ["hostname", () => fc.domain()],
  ["ipv4", () => fc.ipV4()],
  ["date-time", () => instant],
  ["date", () => instant.map((text) => text.slice(0, 10))],
  ["time", () => instant.map((text) => text.slice(11))]
])

const numberIn = (value: Json | undefined): number | undefined => (typeof value === "number" ? value : undefined)

const numbers = (schema: JsonObject, unit: number): fc.Arbitrary<number> => {
  const step = numberIn(schema.multipleOf) ?? unit
  const least = numberIn(schema.minimum) ?? numberIn(schema.exclusiveMinimum)
  const most = numberIn(schema.maximum) ?? numberIn(schema.exclusiveMaximum)
  const steps = (amount: number): number => Math.max(-1e15, Math.min(1e15, amount / step))
  const min = Math.ceil(steps(least ?? Math.min(most ?? 0, 0) - 1e6))
  const max = Math.floor(steps(most ?? Math.max(least ?? 0, 0) + 1e9))
  return fc.integer({ min, max: Math.max(min, max) }).map((count) => Number((count * step).toPrecision(15)))
}

const strings = ({ format, pattern, minLength, maxLength }: JsonObject): fc.Arbitrary<string> => {
  try {
    if (typeof pattern === "string") return fc.stringMatching(new RegExp(pattern))
  } catch {
    // FastCheck does not know all of a regular expression. The tool's own check will say whether plain text does.
  }
  const least = numberIn(minLength) ?? 0
  const most = Math.max(least, Math.min(numberIn(maxLength) ?? least + 12, least + 12))
  return formats.get(format)?.() ?? fc.string({ minLength: least, maxLength: most })
}

const merged = (one: JsonObject, other: JsonObject): JsonObject => ({
  ...one,
  ...other,
  ...((one.properties ?? other.properties) && {
    properties: { ...objectOf(one.properties), ...objectOf(other.properties) },
    required: [...listOf(one.required), ...listOf(other.required)]
  })
})

/** Values that mostly fit a JSON Schema. It passes over keywords such as `not` and `if`, so check what it gives. */
export const fromJsonSchema = (root: JsonObject): fc.Arbitrary<Json> => {
  const resolved = (given: Json | undefined, hops = 0): JsonObject => {
    const { $ref, allOf, ...own } = objectOf(given)
    const path = typeof $ref === "string" ? $ref.split("/").slice(1) : undefined
    const target = path && valueAt(root, path.map(decodeURIComponent))
    const parts = hops > MAX_DEPTH ? [] : [...(target ? [target] : []), ...listOf(allOf)]
    return parts.map((part) => resolved(part, hops + 1)).reduce(merged, own)
  }

  const objects = (schema: JsonObject, depth: number): fc.Arbitrary<Json> => {
    const properties = objectOf(schema.properties)
    const requiredKeys = [...new Set(listOf(schema.required).map(String))]
    const names = depth < FULL_DEPTH ? [...new Set([...Object.keys(properties), ...requiredKeys])] : requiredKeys
    if (names.length === 0 && isJsonObject(schema.additionalProperties) && depth < FULL_DEPTH)
      return fc.dictionary(fc.constantFrom("a", "b"), values(schema.additionalProperties, depth + 1))
    const fields = names.map((name) => [name, values(properties[name], depth + 1)] as const)
    return fc.record(Object.fromEntries(fields), { requiredKeys })
  }

  const arrays = (schema: JsonObject, depth: number): fc.Arbitrary<Json> => {
    const fixed = listOf(schema.prefixItems ?? schema.items)
    if (fixed.length > 0) return fc.tuple(...fixed.map((item) => values(item, depth + 1)))
    const minLength = numberIn(schema.minItems) ?? 0
    const maxLength = Math.min(numberIn(schema.maxItems) ?? minLength + 3, minLength + (depth < FULL_DEPTH ? 3 : 0))
    if (maxLength <= 0) return fc.constant([])
    return fc.array(values(schema.items, depth + 1), { minLength, maxLength: Math.max(minLength, maxLength) })
  }

  const ofType = (type: Json | undefined, schema: JsonObject, depth: number): fc.Arbitrary<Json> => {
    if (type === "object") return objects(schema, depth)
    if (type === "array") return arrays(schema, depth)
    if (type === "string") return strings(schema)
    if (type === "integer" || type === "number") return numbers(schema, type === "integer" ? 1 : 0.01)
    if (type === "boolean") return fc.boolean()
    return type === "null" ? fc.constant(null) : anything
  }

  // Built only when it is drawn from, since a recursive union has more branches than can be held.
  const values = (given: Json | undefined, depth: number): fc.Arbitrary<Json> =>
    fc.constant(undefined).chain(() => {
      const { anyOf, oneOf, ...schema } = resolved(given)
      const branches = listOf(anyOf ?? oneOf)
      const known = schema.const === undefined ? listOf(schema.enum) : [schema.const]
      if (depth > MAX_DEPTH) return fc.constant(null)
      if (known.length > 0) return fc.constantFrom(...known)
      if (branches.length > 0)
        return fc.oneof(...branches.map((branch) => values(merged(schema, resolved(branch)), depth + 1)))
      const types = [schema.type ?? (schema.properties ? "object" : "any")].flat()
      const examples = listOf(schema.examples).map((example) => fc.constant(example))
      return fc.oneof(...types.map((type) => ofType(type, schema, depth)), ...examples)
    })

  return values(root, 0)
}
