import * as Predicate from "effect/Predicate"
import { isJson, type Json } from "../contract/Json.js"
import { asObject, asObjects, parseJson } from "./fields.js"

export interface HeaderReader {
  get(name: string): string | null
}

export const isHeaderReader = (value: unknown): value is HeaderReader =>
  Predicate.hasProperty(value, "get") && Predicate.isFunction(value.get)

/** As much of a server's answer as an exception holds. */
interface ThrownAnswer {
  readonly body: Json | undefined
  readonly status: number | undefined
  readonly headers: HeaderReader | undefined
}

const fieldOf = (value: unknown, name: string): unknown =>
  Predicate.hasProperty(value, name) ? value[name] : undefined

/** Several clients keep headers as a plain object, under names in lower case. */
const readerOf = (headers: unknown): HeaderReader | undefined => {
  if (isHeaderReader(headers)) return headers
  return Predicate.isRecord(headers) ? { get: (name) => headers[name]?.toString() ?? null } : undefined
}

/** An error body, given parsed, as JSON text, or as JSON after a few words. */
const errorBodyIn = (value: unknown): Json | undefined => {
  const json =
    typeof value === "string"
      ? parseJson(
          value.slice(
            Math.max(0, value.search(/(?:\[\s*)?\{/)),
            Math.max(value.lastIndexOf("}"), value.lastIndexOf("]")) + 1
          )
        )
      : !(value instanceof Error) && isJson(value)
        ? value
        : undefined
  const { error, message, detail } = asObject(json) ?? asObjects(json)[0] ?? {}
  return (error ?? message ?? detail) ? json : undefined
}

/** As in "HTTP 503", "failed with status code 429" or "429 Too Many Requests". */
const statusInWords =
  /(?:\b(?:HTTP(?: error)?|API error|status(?: code)?)[ :(]{1,3}|^(?=\d{3}(?::|$| [A-Z{[<])))([45]\d\d)\b/

/** Finds the answer where the SDKs, the common HTTP clients and a hand-written `send` put it. */
export const thrownAnswer = (thrown: unknown, depth = 2): ThrownAnswer | undefined => {
  const holders = [thrown, fieldOf(thrown, "response"), fieldOf(thrown, "$metadata")]
  const all = (...names: Array<string>) => holders.flatMap((holder) => names.map((name) => fieldOf(holder, name)))
  const said = [thrown, fieldOf(thrown, "message")].find(Predicate.isString)
  const error = fieldOf(thrown, "error")
  const body = isJson(error)
    ? isJson(thrown)
      ? thrown
      : error
    : [...all("body", "data", "responseBody"), said, thrown].map(errorBodyIn).find(Predicate.isNotUndefined)
  const inWords = statusInWords.exec(said?.split("{", 1)[0] ?? "")?.[1]
  const status =
    all("status", "statusCode", "httpStatusCode").find(Predicate.isNumber) ?? (inWords ? Number(inWords) : undefined)
  const cause = fieldOf(thrown, "cause")
  const inner = body === undefined && cause !== undefined && depth > 0 ? thrownAnswer(cause, depth - 1) : undefined
  if (body === undefined && status === undefined) return inner
  return {
    body: body ?? inner?.body ?? said,
    status,
    headers: all("headers", "responseHeaders").map(readerOf).find(Boolean)
  }
}
