import { isJsonObject, type Json, type JsonObject } from "../../contract/Json.js"
import { objectAt, refuse } from "./wire.js"

const combinators = ["anyOf", "oneOf", "allOf"]
const namedSchemas = ["properties", "patternProperties", "$defs", "definitions"]
const placedSchemas = [...combinators, "items", "prefixItems", "additionalProperties", "not", "if", "then", "else"]

const visit = (node: Json | undefined, check: (node: JsonObject) => void): void => {
  if (!isJsonObject(node)) return
  check(node)
  const named = namedSchemas.flatMap((key) => Object.values(node[key] ?? {}))
  for (const child of [...named, ...placedSchemas.flatMap((key) => node[key])]) visit(child, check)
}

/** What both vendors ask of a schema: one object at the root, and the keywords of draft 2020-12. */
export const anthropicSchemaAt = (value: Json | undefined, path: string): JsonObject => {
  const schema = objectAt(value, path)
  if (schema.type !== "object") refuse(`${path} must have type "object"`)
  for (const key of combinators) if (key in schema) refuse(`${path} cannot have ${key} at its root`)
  visit(schema, ({ items, exclusiveMinimum, exclusiveMaximum }) => {
    if (Array.isArray(items)) refuse(`${path}: items takes one schema. A tuple goes in prefixItems`)
    if (typeof exclusiveMinimum === "boolean" || typeof exclusiveMaximum === "boolean") {
      refuse(`${path}: exclusiveMinimum or exclusiveMaximum must be a number`)
    }
  })
  return schema
}

const checkStrict = ({ additionalProperties, properties, required }: JsonObject, path: string): void => {
  if (additionalProperties !== false) refuse(`${path}: a strict schema needs additionalProperties: false`)
  const listed = new Set(Array.isArray(required) ? required : [])
  for (const name of Object.keys(objectAt(properties, `${path}.properties`))) {
    if (!listed.has(name)) refuse(`${path}: a strict schema must require ${name}`)
  }
}

export const openAiSchemaAt = (value: Json | undefined, strict: boolean, path: string): JsonObject => {
  const schema = anthropicSchemaAt(value, path)
  for (const key of ["enum", "not"]) if (key in schema) refuse(`${path} cannot have ${key} at its root`)
  visit(schema, (node) => {
    const isArray = node.type === "array" || (Array.isArray(node.type) && node.type.includes("array"))
    if (isArray && node.items === undefined) refuse(`${path}: an array needs items`)
    if (strict && node.type === "object") checkStrict(node, path)
  })
  return schema
}
