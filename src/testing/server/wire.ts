import { createHmac } from "node:crypto"
import * as Either from "effect/Either"
import { isJsonObject, type Json, type JsonObject } from "../../contract/Json.js"
import type { ModelErrorReason } from "../../contract/ModelError.js"
import type { Played, Question, RawRequest } from "../Script.js"

/** A request that the real API would answer with status 400. */
export class Refusal extends Error {
  constructor(
    message: string,
    /** The field at fault, which OpenAI names. */
    readonly param?: string
  ) {
    super(message)
  }
}

export const refuse = (message: string, param?: string): never => {
  throw new Refusal(message, param)
}

/** One response, in both of the forms in which it can be sent. */
export interface Answer {
  readonly body: JsonObject
  /** An object with a `type` is sent as an event of that name. */
  readonly events: ReadonlyArray<JsonObject | "[DONE]">
}

export interface Reading extends Question {
  /** `tag` is unique to the response, for its ids. */
  readonly answer: (turn: Played, tag: string) => Answer
}

export interface Wire {
  /** Throws a `Refusal` where the real API would refuse. */
  readonly read: (body: JsonObject, headers: RawRequest["headers"]) => Reading
  readonly error: (
    reason: ModelErrorReason,
    message: string,
    param?: string
  ) => { readonly status: number; readonly body: JsonObject }
}

export const objectAt = (value: Json | undefined, path: string): JsonObject =>
  isJsonObject(value) ? value : refuse(`${path} must be an object`)

export const stringAt = (value: Json | undefined, path: string): string =>
  typeof value === "string" ? value : refuse(`${path} must be a string`)

export const objectsAt = (value: Json | undefined, path: string): ReadonlyArray<JsonObject> =>
  Array.isArray(value) ? value.map((item) => objectAt(item, `Each of ${path}`)) : refuse(`${path} must be an array`)

export const matchAt = (value: Json | undefined, pattern: RegExp, path: string): string =>
  typeof value === "string" && pattern.test(value) ? value : refuse(`${path} must match ${pattern}`)

export const textAt = (value: Json | undefined, path: string): string =>
  stringAt(value, path) || refuse(`${path}: text blocks must not be empty`)

export const toolNameAt = (value: Json | undefined, path: string): string => matchAt(value, /^[\w-]{1,64}$/, path)

export const capAt = (value: Json | undefined, path: string): number | undefined => {
  if (value === undefined || value === null) return undefined
  return typeof value === "number" && Number.isInteger(value) && value > 0
    ? value
    : refuse(`${path} must be a positive integer`)
}

export const jsonObjectIn = (text: string, path: string): JsonObject =>
  objectAt(Either.getOrUndefined(Either.try((): Json => JSON.parse(text))), `The JSON in ${path}`)

/** The key is fixed, so that a server accepts what an earlier one signed. Each format has its own. */
export const sign = (format: string, text: string): string => createHmac("sha256", format).update(text).digest("base64")

export const halves = (text: string): ReadonlyArray<string> => {
  const characters = [...text]
  const middle = Math.ceil(characters.length / 2)
  return [characters.slice(0, middle).join(""), characters.slice(middle).join("")]
}

export const argumentsOf = (call: Played["calls"][number]): string => call.rawInput ?? JSON.stringify(call.input)

const openAiErrors: Partial<Record<ModelErrorReason, readonly [status: number, type: string, code: string | null]>> = {
  auth: [401, "invalid_request_error", "invalid_api_key"],
  rate_limit: [429, "requests", "rate_limit_exceeded"],
  quota: [429, "insufficient_quota", "insufficient_quota"],
  overloaded: [503, "service_unavailable_error", "server_is_overloaded"],
  context_length: [400, "invalid_request_error", "context_length_exceeded"],
  invalid_request: [400, "invalid_request_error", null],
  timeout: [408, "timeout", null]
}

export const openAiError: Wire["error"] = (reason, message, param) => {
  const [status, type, code] = openAiErrors[reason] ?? [500, "server_error", null]
  return { status, body: { error: { message, type, param: param ?? null, code } } }
}
