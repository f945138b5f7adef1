import type { Json, JsonObject } from "../contract/Json.js"
import { asObject, asObjects } from "./fields.js"

export type ObjectSchema = { type: "object"; [keyword: string]: Json | undefined }

/** Servers want `type` and `properties` at the root even when there are none, and some refuse `$schema`. */
export const objectRoot = ({ $schema: _, ...schema }: JsonObject): ObjectSchema => ({
  ...schema,
  type: "object",
  properties: schema.properties ?? {}
})

/** The subschemas under `properties` or `$defs`. The schemas `true` and `false` count as having no keywords. */
export const membersOf = (members: Json | undefined): Array<readonly [string, JsonObject]> =>
  Object.entries(asObject(members) ?? {}).map(([name, schema]) => [name, asObject(schema) ?? {}])

export const hasType = (schema: JsonObject, type: string): boolean =>
  Array.isArray(schema.type) ? schema.type.includes(type) : schema.type === type

export const optionalCount = (schema: JsonObject): number => {
  const required = new Set(Array.isArray(schema.required) ? schema.required : [])
  return membersOf(schema.properties).filter(([name]) => !required.has(name)).length
}

const strictKeywords = new Set([
  ...["type", "title", "description", "enum", "const", "anyOf", "$ref", "$defs"],
  ...["properties", "required", "additionalProperties", "items", "minItems", "maxItems"],
  ...["pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]
])

const isStrict = (schema: JsonObject): boolean => {
  const keywords = Object.keys(schema)
  if (!keywords.every((keyword) => strictKeywords.has(keyword))) return false
  if (schema.$ref !== undefined) return keywords.length === 1
  if (schema.type === undefined && schema.anyOf === undefined) return false
  if (hasType(schema, "array") && !isStrict(asObject(schema.items) ?? {})) return false
  const isClosed = schema.properties !== undefined && schema.additionalProperties === false
  if (hasType(schema, "object") && (!isClosed || optionalCount(schema) > 0)) return false
  return (
    asObjects(schema.anyOf).every(isStrict) &&
    [...membersOf(schema.properties), ...membersOf(schema.$defs)].every(([, member]) => isStrict(member))
  )
}

export interface OpenAiOutputFormat {
  name: string
  schema: ObjectSchema
  strict: boolean
}

/** Strict mode is asked for only when the schema already meets its rules, so no schema is bent to fit. */
export const openAiOutputFormat = (outputSchema: JsonObject): OpenAiOutputFormat => {
  const schema = objectRoot(outputSchema)
  return { name: "output", schema, strict: schema.anyOf === undefined && isStrict(schema) }
}
