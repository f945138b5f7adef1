import { MASK, maskCredentials, namesCredential } from "./credentials.js"
import { isPlainObject, type Json, type JsonObject } from "./Json.js"

const MAX_DEPTH = 4
const MAX_ITEMS = 50

/** These hold what was sent and received, or another error, and so whatever was in that. */
const WITHHELD =
  /^(?:req|res|config|env|stack|body)$|(?:cause|headers)$|(?:request|response)(?:_?(?:body|data|text))?$/i

const plainValue = (value: unknown, depth: number): Json | undefined => {
  if (typeof value === "string") return maskCredentials(value)
  if (typeof value === "number" || typeof value === "boolean" || value === null) return value
  if (typeof value === "bigint") return String(value)
  if (value instanceof Date) return value.toJSON()
  if (depth === 0) return undefined
  if (isPlainObject(value)) return plainFields(value, depth - 1)
  if (!Array.isArray(value)) return undefined
  const items = value.slice(0, MAX_ITEMS).map((item) => plainValue(item, depth - 1))
  const more = value.length > MAX_ITEMS ? [`… ${value.length - MAX_ITEMS} more`] : []
  return [...items.filter((item) => item !== undefined), ...more]
}

/** The data in an error that a model may see and can act on. */
export const plainFields = (error: object, depth: number = MAX_DEPTH): JsonObject =>
  Object.fromEntries(
    Object.entries(error)
      .filter(([field, value]) => value !== undefined && !WITHHELD.test(field))
      .map(([field, value]) => [field, namesCredential(field) ? MASK : plainValue(value, depth)])
      .filter(([, value]) => value !== undefined)
  )
