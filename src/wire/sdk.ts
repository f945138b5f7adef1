import { isJsonObject, type Json } from "../contract/Json.js"
import type { ModelCall } from "../contract/ModelAdapter.js"
import { modelError } from "./errors.js"

/** Fields that hold both the host's settings and the translator's, such as `effort` beside `format`. */
const sharedFields = ["text", "output_config", "include", "tools"]

const merge = (configured: Json, translated: Json): Json => {
  if (Array.isArray(configured) && Array.isArray(translated)) return [...new Set([...translated, ...configured])]
  return isJsonObject(configured) && isJsonObject(translated) ? { ...configured, ...translated } : translated
}

/** A body with the model's `config` under it, and the model's name, which the SDKs require. */
export const sdkRequest = <Body extends { model?: string }>(body: Body, call: ModelCall): Body & { model: string } => {
  const { id: model, config = {} } = call.model ?? {}
  if (model === undefined) throw modelError("invalid_request", "The call names no model: set model.id")
  const merged: Record<string, Json> = {}
  for (const [field, translated] of Object.entries<Json>(body)) {
    const configured = config[field]
    if (configured !== undefined && sharedFields.includes(field)) merged[field] = merge(configured, translated)
  }
  return Object.assign({}, config, body, merged, { model })
}
