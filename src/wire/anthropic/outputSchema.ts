import type { Json, JsonObject } from "../../contract/Json.js"
import { describedWith, hasType } from "../acceptedSchema.js"
import { asObject, asObjects, asText } from "../fields.js"
import { membersOf, type ObjectSchema, objectRoot, oncePerSchema, optionalCount } from "../jsonSchema.js"

// The most optional and union-typed properties that Messages enforces in one schema.
const MAX_OPTIONAL = 24
const MAX_UNIONS = 16

const copied = new Set(["type", "title", "description", "enum", "const", "required", "$ref", "additionalProperties"])
const formats = new Set<Json | undefined>("date-time time date duration email hostname uri ipv4 ipv6 uuid".split(" "))

const childrenOf = (schema: JsonObject): Array<JsonObject> => [
  ...membersOf(schema.properties).map(([, member]) => member),
  ...asObjects([schema.items ?? null]),
  ...[schema.anyOf, schema.oneOf, schema.allOf].flatMap(asObjects)
]

/** Whether closing this object, or guessing a type for this value, would forbid answers that the schema allows. */
const isOpenEnded = (schema: JsonObject): boolean => {
  if (hasType(schema, "object")) {
    const isBare = schema.properties === undefined && schema.additionalProperties === undefined
    return isBare || Boolean(schema.additionalProperties) || schema.patternProperties !== undefined
  }
  return ["type", "enum", "const", "$ref", "anyOf", "oneOf", "allOf"].every((keyword) => schema[keyword] === undefined)
}

const canBeEnforced = (root: JsonObject): boolean => {
  const definitions = new Map(membersOf(root.$defs).map(([name, schema]) => [`#/$defs/${name}`, schema]))
  const entered = new Set<JsonObject>()
  const passed = new Set<JsonObject>()
  let optional = 0
  let unions = 0
  const visit = (schema: JsonObject | undefined): boolean => {
    if (schema !== undefined && passed.has(schema)) return true
    // Entered again before it has passed: the schema is recursive.
    if (schema === undefined || entered.has(schema) || isOpenEnded(schema)) return false
    entered.add(schema)
    optional += optionalCount(schema)
    if (schema.anyOf || schema.oneOf || Array.isArray(schema.type)) unions++
    const reference = asText(schema.$ref)
    if (reference !== undefined && !visit(definitions.get(reference))) return false
    if (!childrenOf(schema).every(visit)) return false
    passed.add(schema)
    return true
  }
  return [root, ...definitions.values()].every(visit) && optional <= MAX_OPTIONAL && unions <= MAX_UNIONS
}

/** Closes every object, and moves the keywords that the server refuses into the description. */
const restrict = (schema: JsonObject): JsonObject => {
  const kept: Record<string, Json | undefined> = {}
  const moved: Array<string> = []
  for (const [keyword, value] of Object.entries(schema)) {
    if (value === undefined) continue
    if (copied.has(keyword) || (keyword === "format" && formats.has(value))) kept[keyword] = value
    else if (keyword === "properties" || keyword === "$defs") {
      kept[keyword] = Object.fromEntries(membersOf(value).map(([name, member]) => [name, restrict(member)]))
    } else if (keyword === "items") kept.items = restrict(asObject(value) ?? {})
    else if (keyword === "anyOf" || keyword === "oneOf") kept.anyOf = asObjects(value).map(restrict)
    else if (keyword === "allOf") kept.allOf = asObjects(value).map(restrict)
    else moved.push(`${keyword}: ${JSON.stringify(value)}`)
  }
  if (hasType(schema, "object")) kept.additionalProperties = false
  if (moved.length > 0) kept.description = describedWith(schema, moved.join(", "))
  return kept
}

/** The schema in the subset that Messages can enforce, or nothing when it has no such form. */
export const enforceableSchema: (outputSchema: JsonObject) => ObjectSchema | undefined = oncePerSchema((schema) => {
  const root = objectRoot(schema)
  return canBeEnforced(root) ? { ...restrict(root), type: "object" } : undefined
})
