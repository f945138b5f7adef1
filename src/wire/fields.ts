import { isJsonObject, type Json, type JsonObject } from "../contract/Json.js"

// Servers omit, null and retype fields freely, so each is read by the type it should have. This also keeps Schema
// decoding off the path of a delta.

export const asObject = (value: Json | undefined): JsonObject | undefined => (isJsonObject(value) ? value : undefined)

/** A string with something in it. */
export const asText = (value: Json | undefined): string | undefined =>
  typeof value === "string" && value !== "" ? value : undefined

export const asCount = (value: Json | undefined): number | undefined =>
  typeof value === "number" && Number.isSafeInteger(value) && value >= 0 ? value : undefined

const none: ReadonlyArray<JsonObject> = []

export const asObjects = (value: Json | undefined): ReadonlyArray<JsonObject> =>
  Array.isArray(value) ? value.filter(isJsonObject) : none

export const parseJson = (text: string): Json | undefined => {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

/** The fields that hold a value. Spread over an older object, it overwrites nothing with null. */
export const present = (fields: JsonObject | undefined): JsonObject =>
  Object.fromEntries(Object.entries(fields ?? {}).filter(([, value]) => value !== undefined && value !== null))

/**
 * Lets something native, such as a hosted tool or its output, into a request. Body types list only what the
 * translators build themselves: an open member would stop them from fitting the SDKs' own types.
 */
export const verbatim = <Wire>(native: object): Wire => native as Wire
