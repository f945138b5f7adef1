import { isJsonObject, type Json, type JsonObject } from "../contract/Json.js"
import type { ModelCall } from "../contract/ModelAdapter.js"
import { modelError } from "./errors.js"

/** Fields that hold both the host's settings and the translator's, such as `effort` beside `format`. */
const sharedFields = ["text", "output_config", "include", "tools"]

const merge = (configured: Json, translated: Json): Json => {
  if (Array.isArray(configured) && Array.isArray(translated)) return [...new Set([...translated, ...configured])]
  return isJsonObject(configured) && isJsonObject(translated) ? { ...configured, ...translated } : translated
}

const mergedFields = (settings: JsonObject, body: object): JsonObject => {
  const merged: Record<string, Json> = {}
  for (const field of sharedFields) {
    const configured = settings[field]
    const translated: Json | undefined = Reflect.get(body, field)
    if (configured !== undefined && translated !== undefined) merged[field] = merge(configured, translated)
  }
  return merged
}

/** A body with the model's `config` under it, and the model's name, which the SDKs require. */
export const sdkRequest = <Body extends { model?: string }>(body: Body, call: ModelCall): Body & { model: string } => {
  const { id: model, config = {} } = call.model ?? {}
  if (model === undefined) throw modelError("invalid_request", "The call names no model: set model.id")
  return Object.assign({}, config, body, mergedFields(config, body), { model })
}

/** A request with a transport's own fields over it. They add to the agent's tools and output schema, and replace neither. */
export const withFields = (request: object, fields: JsonObject): object =>
  Object.assign({}, request, fields, mergedFields(fields, request))
