import { canonicalJson, isJsonObject, type Json, type JsonObject, listOf } from "../../contract/Json.js"

const typeOf = (value: Json): string => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value)

/** Empty where the schema does not say. */
const typesOf = ({ type }: JsonObject): ReadonlyArray<Json> => (typeof type === "string" ? [type] : listOf(type))

const takes = (schema: JsonObject, wanted: ReadonlyArray<string>): boolean => {
  const types = typesOf(schema).map((type) => (type === "integer" ? "number" : type))
  return types.length === 0 || wanted.some((type) => types.includes(type))
}

const taken = (schema: JsonObject, path: string): string =>
  `takes ${path || "its input"} as ${typesOf(schema).join(" or ")}`

const wrongValue = (value: Json, schema: JsonObject, path: string): string | undefined => {
  const text = canonicalJson(value)
  if (!takes(schema, [typeOf(value)])) return `${taken(schema, path)}, and ${text} is ${typeOf(value)}`
  const choices = listOf(schema.enum).map(canonicalJson)
  const isScalar = typeof value !== "object"
  return isScalar && choices.length > 0 && !choices.includes(text)
    ? `takes ${path} as one of ${choices.join(", ")}, and not ${text}`
    : undefined
}

const wrongEntry = (key: string, wanted: Json, schema: JsonObject, path: string): string | undefined => {
  if (key === "$eq") return wrongValue(wanted, schema, path)
  if (key.startsWith("$")) {
    return takes(schema, ["number", "string"]) ? undefined : `${taken(schema, path)}, which ${key} cannot bound`
  }
  const { properties, additionalProperties, patternProperties } = schema
  if (!isJsonObject(properties)) return wrongValue({ [key]: wanted }, schema, path)
  const field = path ? `${path}.${key}` : key
  if (Object.hasOwn(properties, key)) return mismatch(wanted, properties[key], field)
  return additionalProperties || patternProperties
    ? undefined
    : `has no field ${field}. It has: ${Object.keys(properties).join(", ")}`
}

/** Why no valid input could fit a pattern. A part of the JSON Schema that is not understood lets anything fit. */
export const mismatch = (pattern: Json, schema: Json | undefined, path = ""): string | undefined => {
  if (!isJsonObject(schema)) return undefined
  const members = listOf(schema.anyOf).map((member) => mismatch(pattern, member, path))
  if (members.length > 0) return members.includes(undefined) ? undefined : members[0]
  const faults = isJsonObject(pattern)
    ? Object.entries(pattern).map(([key, wanted]) => wanted !== undefined && wrongEntry(key, wanted, schema, path))
    : [
        wrongValue(pattern, schema, path),
        // In a tuple, `items` is only about what follows the listed ones.
        ...listOf(pattern).map((item, n) => !schema.prefixItems && mismatch(item, schema.items, `${path}[${n}]`))
      ]
  return faults.find((fault) => typeof fault === "string")
}
