import * as JSONSchema from "effect/JSONSchema"
import { isJsonObject, type Json, type JsonObject } from "../../contract/Json.js"
import { type AnySchema, isEffectSchema } from "./AnySchema.js"
import { standardJsonSchema } from "./standard.js"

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

/** zod refers to a recursive root as "#", which would mean something else once the schema is put inside another. */
const withRootDefined = (text: string): JsonObject => {
  const named = text.replaceAll('"$ref":"#"', `"$ref":"${DEFINITIONS}__root"`)
  if (named === text) return JSON.parse(text)
  const { $schema: _, $defs, ...root } = JSON.parse(named)
  return { ...root, $defs: { ...$defs, __root: root } }
}

export const jsonSchemaOf = <A, I>(schema: AnySchema<A, I>): JsonObject => {
  const written = isEffectSchema(schema) ? JSONSchema.make(schema) : standardJsonSchema(schema)
  const made = inlineDefinitions(withRootDefined(JSON.stringify(written)))
  // This is how Effect writes a struct with no fields.
  const isEmptyStruct = JSON.stringify(made.anyOf) === '[{"type":"object"},{"type":"array"}]'
  return isEmptyStruct ? { type: "object", properties: {}, additionalProperties: false } : made
}
