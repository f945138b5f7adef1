import { createRequire } from "node:module"
import type { Ajv, ValidateFunction } from "ajv"
import * as JSONSchema from "effect/JSONSchema"
import type * as Schema from "effect/Schema"
import { isJsonObject, type Json, type JsonObject } from "../contract/Json.js"

const DEFINITIONS = "#/$defs/"

/** Puts definitions in place, since many servers take no `$ref`. Those that refer to themselves have to stay. */
const inlineDefinitions = ({ $schema: _, $defs, ...root }: JsonObject): JsonObject => {
  const definitions = isJsonObject($defs) ? $defs : {}
  const recursive = new Set<string>()
  const inline = (node: Json | undefined, within: ReadonlyArray<string>): Json | undefined => {
    if (Array.isArray(node)) return node.map((item) => inline(item, within) ?? null)
    if (!isJsonObject(node)) return node
    const { $ref, ...siblings } = node
    if (typeof $ref === "string" && $ref.startsWith(DEFINITIONS)) {
      const name = decodeURIComponent($ref.slice(DEFINITIONS.length)).replaceAll("~1", "/").replaceAll("~0", "~")
      const definition = definitions[name]
      if (isJsonObject(definition) && !within.includes(name))
        return inline({ ...definition, ...siblings }, [...within, name])
      recursive.add(name)
      return node
    }
    // Effect marks `unknown` and the like with ids such as "/schemas/unknown", which validators refuse to see twice.
    const entries = Object.entries(node).filter(([key, value]) => key !== "$id" || typeof value !== "string")
    return Object.fromEntries(entries.map(([key, value]) => [key, inline(value, within)]))
  }
  const inlined = inline(root, []) as JsonObject
  const kept: Array<[string, Json | undefined]> = []
  for (const name of recursive) kept.push([name, inline(definitions[name], [name])])
  return kept.length === 0 ? inlined : { ...inlined, $defs: Object.fromEntries(kept) }
}

export const jsonSchemaOf = <A, I>(schema: Schema.Schema<A, I>): JsonObject => {
  const made = inlineDefinitions(JSON.parse(JSON.stringify(JSONSchema.make(schema))))
  // This is how Effect writes a struct with no fields.
  const isEmptyStruct = JSON.stringify(made.anyOf) === '[{"type":"object"},{"type":"array"}]'
  return isEmptyStruct ? { type: "object", properties: {}, additionalProperties: false } : made
}

/** The schema with `type: "object"` at its root, as every provider demands, if it describes objects at all. */
export const withObjectRoot = (schema: JsonObject): JsonObject | undefined => {
  if (schema.type !== undefined) return schema.type === "object" ? schema : undefined
  const members = schema.anyOf ?? schema.oneOf ?? []
  const allObjects = Array.isArray(members) && members.every((member) => (member?.type ?? "object") === "object")
  return allObjects ? { type: "object", ...schema } : undefined
}

const validators = new Map<string, Ajv>()

// Loaded on first use, so that the root entry stays quick to import.
const validatorFor = (module: string): Ajv => {
  const known = validators.get(module)
  if (known) return known
  const require = createRequire(import.meta.url)
  const Validator: typeof Ajv = require(module).default
  const ajv = new Validator({ strict: false, logger: false, addUsedSchema: false, ownProperties: true })
  require("ajv-formats").default(ajv)
  validators.set(module, ajv)
  return ajv
}

/** A check that gives the fault in a value, or nothing. It throws if the schema itself is wrong. */
export const compileJsonSchema = ({
  $schema,
  $async: _,
  ...schema
}: JsonObject): ((value: Json) => string | undefined) => {
  const ajv = validatorFor(typeof $schema === "string" && /draft-0\d/.test($schema) ? "ajv" : "ajv/dist/2020.js")
  const validate: ValidateFunction = ajv.compile(schema)
  ajv.removeSchema(schema)
  return (value) => (validate(value) ? undefined : ajv.errorsText(validate.errors, { dataVar: "input" }))
}
