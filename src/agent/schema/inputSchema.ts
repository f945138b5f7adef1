import { demand } from "../../contract/checks.js"
import { isJsonObject, isPlainObject, type JsonObject } from "../../contract/Json.js"
import { standardForm } from "../../contract/standardForm.js"

/** The schema with `type: "object"` at its root, as every provider demands. It throws if it describes no objects. */
export const withObjectRoot = (schema: JsonObject): JsonObject => {
  const members = schema.type === undefined ? (schema.anyOf ?? schema.oneOf ?? []) : [schema]
  const takesObjects =
    Array.isArray(members) && members.every((member) => [member?.type ?? "object"].flat().includes("object"))
  demand(takesObjects, "its input must be an object")
  return schema.type === undefined ? { type: "object", ...schema } : { ...schema, type: "object" }
}

const NOT_JSON_SCHEMA =
  "inputSchema must be plain JSON Schema. Give an Effect Schema to Tool.make, and convert any other, as with z.toJSONSchema"

/** Another library's schema would be written as JSON that validates nothing. */
function onlyData(this: Record<string, unknown>, key: string, written: unknown): unknown {
  const value = this[key]
  const isData =
    typeof value === "object"
      ? value === null || Array.isArray(value) || isPlainObject(value) || value instanceof Date
      : typeof value !== "function"
  demand(isData, key === "" ? NOT_JSON_SCHEMA : `${NOT_JSON_SCHEMA} (${key} is not JSON)`)
  return written
}

const DESCRIBES_OBJECTS =
  /^(?:type|required|\$ref|(?:all|any|one)Of|not|if|properties|\w+Properties|propertyNames|dependen\w+)$/
const ANNOTATES = /^(?:[$_]|x-|(?:definitions|default|example)$)/

/** What was given as a tool's `inputSchema`, as a copy in standard form. It throws if that is no JSON Schema. */
export const readInputSchema = (given: unknown): JsonObject => {
  const copy = JSON.parse(JSON.stringify(given, onlyData) ?? "null")
  demand(isJsonObject(copy), NOT_JSON_SCHEMA)
  const { nullable: _, ...schema } = copy
  // Unknown keywords are ignored, so a bare map of properties, or a wrapper around the schema, would let anything in.
  const keywords = Object.keys(schema)
  const stray = keywords.find((keyword) => isJsonObject(schema[keyword]) && !ANNOTATES.test(keyword))
  demand(
    stray === undefined || keywords.some((keyword) => DESCRIBES_OBJECTS.test(keyword)),
    `inputSchema has no type and no properties, and ${stray} is not a keyword of JSON Schema`
  )
  return withObjectRoot(standardForm(schema))
}
