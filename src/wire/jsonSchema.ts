import type { Json, JsonObject } from "../contract/Json.js"
import { acceptedSchema, hasType } from "./acceptedSchema.js"
import { asObject, asObjects } from "./fields.js"
import { flatRoot } from "./flatRoot.js"
import { wellFormed } from "./wellFormed.js"

export type ObjectSchema = { type: "object"; [keyword: string]: Json | undefined }

/** A tool's schema is the same object in every step, and is translated in the first. */
export const oncePerSchema = <A>(translate: (schema: JsonObject) => A): ((schema: JsonObject) => A) => {
  const translated = new WeakMap<JsonObject, A>()
  return (schema) => {
    if (!translated.has(schema)) translated.set(schema, translate(schema))
    return translated.get(schema) as A
  }
}

/** A schema as every server takes it. They want `type` and `properties` at the root even when there are none. */
export const objectRoot: (schema: JsonObject) => ObjectSchema = oncePerSchema((given) => {
  const schema = flatRoot(acceptedSchema(wellFormed(given)))
  return { ...schema, type: "object", properties: schema.properties ?? {} }
})

/** The subschemas under `properties` or `$defs`. The schemas `true` and `false` count as having no keywords. */
export const membersOf = (members: Json | undefined): Array<readonly [string, JsonObject]> =>
  Object.entries(asObject(members) ?? {}).map(([name, schema]) => [name, asObject(schema) ?? {}])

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
export const openAiOutputFormat: (outputSchema: JsonObject) => OpenAiOutputFormat = oncePerSchema((outputSchema) => {
  const schema = objectRoot(outputSchema)
  return { name: "output", schema, strict: isStrict(schema) }
})
