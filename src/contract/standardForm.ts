import { isJsonObject, type Json, type JsonObject } from "./Json.js"

/** One level of a JSON Schema, while it is being rewritten. */
export type Subschema = Record<string, Json | undefined>

// OpenAPI keeps its definitions under `components.schemas`.
const HOLDS_SCHEMAS = new Set([
  ...["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "components"],
  ...["additionalProperties", "unevaluatedProperties", "propertyNames"],
  ...["allOf", "anyOf", "oneOf", "not", "if", "then", "else"]
])
const HOLDS_NAMED_SCHEMAS = new Set([
  ...["properties", "patternProperties", "dependentSchemas", "dependencies"],
  ...["$defs", "definitions", "schemas"]
])
const MAY_REFUSE_NULL = ["$ref", "const", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"]
const BOUNDS = { exclusiveMinimum: "minimum", exclusiveMaximum: "maximum" }

export const isDraft7 = ({ $schema }: JsonObject): boolean => typeof $schema === "string" && /draft-0\d/.test($schema)

/** Draft 3 says `required: true` in the property itself. */
const gatherRequired = (schema: Subschema, { properties }: JsonObject): void => {
  const marked = Object.entries(isJsonObject(properties) ? properties : {})
    .filter(([, property]) => isJsonObject(property) && property.required === true)
    .map(([name]) => name)
  if (typeof schema.required === "boolean") delete schema.required
  if (schema.required !== undefined || marked.length > 0)
    schema.required = [...new Set([schema.required ?? [], marked].flat())]
}

/** Draft 4 and OpenAPI 3.0 say whether a bound is exclusive with a flag beside it. */
const moveExclusiveBounds = (schema: Subschema): void => {
  for (const [exclusive, bound] of Object.entries(BOUNDS)) {
    if (schema[exclusive] === true && schema[bound] !== undefined) {
      schema[exclusive] = schema[bound]
      delete schema[bound]
    } else if (typeof schema[exclusive] === "boolean") delete schema[exclusive]
  }
}

const moveTuple = (schema: Subschema): void => {
  if (!Array.isArray(schema.items)) return
  if (schema.items.length > 0) schema.prefixItems = schema.items
  schema.items = schema.additionalItems
  delete schema.additionalItems
}

const lowerType = (schema: Subschema): void => {
  const lower = (type: Json): Json => (typeof type === "string" ? type.toLowerCase() : type)
  if (schema.type === undefined) return
  schema.type = Array.isArray(schema.type) ? [...new Set(schema.type.map(lower))] : lower(schema.type)
  if (schema.type === "any") delete schema.type
}

/** The validator reads OpenAPI's `nullable` only as a part of `type`, and only where the two do not disagree. */
const spellOutNullable = (schema: Subschema): void => {
  const { nullable, type, enum: values } = schema
  if (nullable === undefined) return
  const others = MAY_REFUSE_NULL.filter((keyword) => schema[keyword] !== undefined)
  const types = [type ?? []].flat()
  if (nullable === true && Array.isArray(values) && !values.includes(null)) schema.enum = [...values, null]
  if (type !== undefined && !types.includes("null") && others.length === 0) return
  delete schema.nullable
  if (nullable !== true) return
  if (type !== undefined) schema.type = [...new Set([...types, "null"])]
  if (others.length === 0) return
  const otherwise = Object.fromEntries(others.map((keyword) => [keyword, schema[keyword]]))
  for (const keyword of others) delete schema[keyword]
  schema.anyOf = [otherwise, { type: "null" }]
}

/** Go writes null for a keyword that is not set, and the others here only label a schema. */
const isNoise = (keyword: string, value: Json | undefined, draft7: boolean): boolean =>
  (value === null && keyword !== "const" && keyword !== "default") ||
  keyword === "id" ||
  (keyword === "examples" && !Array.isArray(value)) ||
  (keyword === "$id" && !draft7 && String(value).startsWith("#/"))

/**
 * A schema as it was written for OpenAPI or an older draft, with the same meaning in the draft that it is validated by.
 * A schema that is valid there comes back equal, since an approval is bound to its tool's schema.
 */
export const standardForm = (root: JsonObject, amend?: (subschema: Subschema) => void): JsonObject => {
  const draft7 = isDraft7(root)
  const named = (members: Json | undefined): Json | undefined => {
    // PHP writes an empty map as a list.
    if (Array.isArray(members) && members.length === 0) return {}
    if (!isJsonObject(members)) return members
    return Object.fromEntries(Object.entries(members).map(([name, member]) => [name, rewrite(member)]))
  }
  const rewrite = (written: Json | undefined): Json | undefined => {
    if (Array.isArray(written)) return written.map((member) => rewrite(member) ?? null)
    if (!isJsonObject(written)) return written
    const schema: Subschema = Object.fromEntries(
      Object.entries(written)
        .filter(([keyword, value]) => !isNoise(keyword, value, draft7))
        .map(([keyword, value]) => {
          if (HOLDS_NAMED_SCHEMAS.has(keyword)) return [keyword, named(value)]
          return [keyword, HOLDS_SCHEMAS.has(keyword) ? rewrite(value) : value]
        })
    )
    if (Array.isArray(schema.enum)) schema.enum = [...new Set(schema.enum)]
    gatherRequired(schema, written)
    moveExclusiveBounds(schema)
    if (!draft7) moveTuple(schema)
    lowerType(schema)
    spellOutNullable(schema)
    amend?.(schema)
    return schema
  }
  return rewrite(root) as JsonObject
}
