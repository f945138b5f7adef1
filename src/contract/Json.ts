import * as Schema from "effect/Schema"

export type Json = null | boolean | number | string | ReadonlyArray<Json> | JsonObject

/** A property that is `undefined` counts as absent, as it does for `JSON.stringify`. */
export interface JsonObject {
  readonly [key: string]: Json | undefined
}

/** Nothing deeper is ever stored, so that no reader of a journal can overflow its stack. */
export const MAX_JSON_DEPTH = 256

/** Whether a value is plain JSON, nested at most `depth` containers deep. A cycle counts as too deep. */
export const isJson = (value: unknown, depth: number = MAX_JSON_DEPTH): value is Json => {
  if (typeof value === "string" || typeof value === "boolean" || value === null) return true
  if (typeof value === "number") return Number.isFinite(value)
  if (typeof value !== "object" || depth === 0) return false
  if (Array.isArray(value)) return value.every((item) => isJson(item, depth - 1))
  if (Object.prototype.toString.call(value) !== "[object Object]") return false
  return Object.values(value).every((item) => item === undefined || isJson(item, depth - 1))
}

export const isJsonObject = (value: Json | undefined): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value)

export const listOf = (value: Json | undefined): ReadonlyArray<Json> => (Array.isArray(value) ? value : [])
export const objectOf = (value: Json | undefined): JsonObject => (isJsonObject(value) ? value : {})

/** An object literal, from any realm, as opposed to an instance of a class. */
export const isPlainObject = (value: unknown): value is Readonly<Record<string, unknown>> =>
  typeof value === "object" &&
  value !== null &&
  Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null

export const Json: Schema.Schema<Json> = Schema.declare((value): value is Json => isJson(value), {
  title: "JSON",
  message: () => `Expected plain JSON, nested at most ${MAX_JSON_DEPTH} deep`,
  jsonSchema: { type: ["null", "boolean", "number", "string", "array", "object"] },
  arbitrary: () => (fc) => fc.jsonValue({ maxDepth: 3 }).map((value): Json => JSON.parse(JSON.stringify(value)))
})

export const JsonObject: Schema.Schema<JsonObject> = Schema.declare(
  (value): value is JsonObject => isJson(value) && isJsonObject(value),
  {
    title: "JSON object",
    message: () => `Expected a plain JSON object, nested at most ${MAX_JSON_DEPTH} deep`,
    jsonSchema: { type: "object" },
    arbitrary: () => (fc) => fc.dictionary(fc.string(), fc.string())
  }
)

/** JSON text with sorted keys: equal values give equal text. */
export const canonicalJson = (value: Json): string => {
  if (typeof value !== "object" || value === null) return JSON.stringify(value)
  if (!isJsonObject(value)) return `[${value.map(canonicalJson).join(",")}]`
  const members: Array<string> = []
  for (const key of Object.keys(value).sort()) {
    const item = value[key]
    if (item !== undefined) members.push(`${JSON.stringify(key)}:${canonicalJson(item)}`)
  }
  return `{${members.join(",")}}`
}
