import { unescape as unescapeUri } from "node:querystring"
import { isJsonObject, type Json, type JsonObject } from "../contract/Json.js"
import { standardForm } from "../contract/standardForm.js"
import { asObject, asObjects, asText } from "./fields.js"

// The harness validates against the user's own schema. So where servers have no way to say something, the schema
// that they get is wider, and says the rest in a description.

type Draft = Record<string, Json | undefined>

const HOLDS_SCHEMAS = new Set([
  ...["items", "prefixItems", "unevaluatedItems", "contains", "additionalProperties", "unevaluatedProperties"],
  ...["propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"]
])
const HOLDS_NAMED_SCHEMAS = new Set(["properties", "patternProperties", "dependentSchemas", "dependencies"])
/** Definitions are gathered anew, by following the references to them. */
const LEFT_OUT = new Set(["$schema", "$id", "$anchor", "$defs", "definitions", "components", "additionalItems"])

/** Servers compile patterns with engines that lack these parts of JavaScript's syntax. */
const ONLY_JAVASCRIPT = /\\[pPu]\{|\(\?<\w/

export const hasType = (schema: JsonObject, type: string): boolean =>
  Array.isArray(schema.type) ? schema.type.includes(type) : schema.type === type

export const describedWith = ({ description }: JsonObject, note: string): string =>
  `${asText(description) ?? ""} (${note})`.trimStart()

/** A schema for whatever fits one of these. */
export const eitherOf = (schemas: ReadonlyArray<Json>): Json => {
  const distinct = [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()]
  return distinct.length > 1 ? { anyOf: distinct } : (distinct[0] ?? {})
}

/** OpenAI demands one schema as `items` in every array. */
const giveItems = (schema: Draft): void => {
  const { items, prefixItems } = schema
  if (!hasType(schema, "array") && prefixItems === undefined) return
  const leading = Array.isArray(prefixItems) ? prefixItems.filter((item) => item !== false) : []
  const most = typeof schema.maxItems === "number" ? schema.maxItems : Number.POSITIVE_INFINITY
  const rest = items === false || most <= leading.length ? [] : [asObject(items) ?? {}]
  if (items === false) schema.maxItems = Math.min(most, leading.length)
  schema.items = eitherOf([...leading, ...rest])
  delete schema.prefixItems
  if (leading.length === 0 || asObject(schema.items)?.anyOf === undefined) return
  const more = rest.length > 0 ? `, then any number of ${JSON.stringify(rest[0])}` : ""
  schema.description = describedWith(schema, `items in this order: ${JSON.stringify(leading)}${more}`)
}

const pointedAt = (root: JsonObject, path: ReadonlyArray<string>): Json | undefined =>
  path.reduce<Json | undefined>((node, key) => (Array.isArray(node) ? node[Number(key)] : asObject(node)?.[key]), root)

const pathOf = (pointer: string): Array<string> =>
  pointer
    .split("/")
    .slice(1)
    .map((key) => unescapeUri(key).replaceAll("~1", "/").replaceAll("~0", "~"))

/** The subschemas that a reference can name by their `$id` or `$anchor`. */
const labelledIn = (node: Json | undefined, found = new Map<Json, Json>()): Map<Json, Json> => {
  if (typeof node !== "object" || node === null) return found
  const { $id, $anchor } = asObject(node) ?? {}
  if (typeof $id === "string") found.set($id, node)
  if (typeof $anchor === "string") found.set(`#${$anchor}`, node)
  for (const child of Object.values(node)) labelledIn(child, found)
  return found
}

/** The schema in the part of draft 2020-12 that servers agree on, with every definition under `$defs`. */
export const acceptedSchema = (root: JsonObject): JsonObject => {
  const labelled = labelledIn(root)
  const names = new Map<string, string>()
  const targets = new Map<string, Json>()

  const referenceTo = (pointer: string): string => {
    const isPath = pointer.startsWith("#/")
    const path = isPath ? pathOf(pointer) : [pointer]
    const target = isPath ? pointedAt(root, path) : labelled.get(pointer)
    if (target === undefined) return pointer
    let name = names.get(pointer)
    if (name === undefined) {
      name = (path.at(-1) ?? "").replace(/[^\w.-]/g, "_")
      while (targets.has(name)) name += `_${targets.size}`
      names.set(pointer, name)
      targets.set(name, target)
    }
    return `#/$defs/${name}`
  }

  const rewrite = (node: Json | undefined): Json => {
    if (Array.isArray(node)) return node.map(rewrite)
    if (!isJsonObject(node)) return node ?? {}
    const schema: Draft = {}
    for (const [keyword, value] of Object.entries(node)) {
      if (value === undefined || LEFT_OUT.has(keyword)) continue
      schema[keyword] = HOLDS_NAMED_SCHEMAS.has(keyword)
        ? Object.fromEntries(
            Object.entries(asObject(value) ?? {}).map(([name, member]) => [
              name,
              member === true ? {} : rewrite(member)
            ])
          )
        : HOLDS_SCHEMAS.has(keyword)
          ? rewrite(value)
          : value
    }
    const { $ref, nullable, pattern, type } = schema
    if (typeof $ref === "string") schema.$ref = referenceTo($ref)
    if (nullable === true && type !== undefined) schema.type = [type, "null"].flat()
    delete schema.nullable
    if (typeof pattern === "string" && ONLY_JAVASCRIPT.test(pattern)) {
      schema.description = describedWith(schema, `pattern: ${pattern}`)
      delete schema.pattern
    }
    giveItems(schema)
    return schema
  }

  const translate = (schema: Json): JsonObject =>
    asObjects([rewrite(standardForm({ ...asObject(schema), $schema: undefined }))])[0] ?? {}

  const translated = translate(root)
  // Translating one definition can add others, which the loop then reaches.
  const definitions: Array<readonly [string, JsonObject]> = []
  for (const [name, target] of targets) definitions.push([name, translate(target)])
  return definitions.length === 0 ? translated : { ...translated, $defs: Object.fromEntries(definitions) }
}
