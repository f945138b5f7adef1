import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { describeError, describeParseError } from "../contract/describe.js"
import { InvalidRequest } from "../contract/errors.js"
import { MAX_JSON_DEPTH } from "../contract/Json.js"
import { BodyTooLarge } from "./errors.js"
import type { Settings } from "./settings.js"

type BodyLimits = Pick<Settings, "maxBodyBytes" | "maxBodyValues">

type Read<A> = Effect.Effect<A, InvalidRequest | BodyTooLarge, HttpServerRequest | Scope.Scope>

// HttpApi's own reader answers 500 to broken JSON, and drops the connection on a body that is too long.
const readBytes = Effect.fnUntraced(function* (limit: number) {
  const request = yield* HttpServerRequest
  const tooLarge = () => new BodyTooLarge({ limit, message: `The body is larger than the limit of ${limit} bytes` })
  if (Number(request.headers["content-length"]) > limit) return yield* tooLarge()
  // Closing the stream closes the connection, so it stays open in the request's Scope until the answer is sent.
  const pull = yield* Stream.toPull(request.stream)
  const parts: Array<Uint8Array> = []
  let size = 0
  while (size <= limit) {
    const next = yield* Effect.either(pull)
    if (Either.isLeft(next)) {
      // A web Request with no body fails to give a stream at all.
      if (Option.isNone(next.left) || size === 0) return Buffer.concat(parts)
      return yield* new InvalidRequest({ message: "The body was cut off" })
    }
    for (const part of next.right) {
      parts.push(part)
      size += part.length
    }
  }
  return yield* tooLarge()
})

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}')

/** Parsing and checking cost far more for each value than for each byte, so the shape is measured before either. */
const checkShape = (bytes: Uint8Array, limit: number): Effect.Effect<void, InvalidRequest | BodyTooLarge> => {
  let [values, depth, inString] = [0, 0, false]
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at]
    if (byte === QUOTE) inString = !inString
    else if (inString) at += byte === BACKSLASH ? 1 : 0
    else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) depth--
    else if (byte === COMMA || byte === OPEN_LIST || byte === OPEN_OBJECT) {
      if (byte !== COMMA && ++depth > MAX_JSON_DEPTH) {
        return new InvalidRequest({ message: `The body is nested more than ${MAX_JSON_DEPTH} deep` })
      }
      if (++values > limit) {
        return new BodyTooLarge({ limit, message: `The body holds more than the limit of ${limit} JSON values` })
      }
    }
  }
  return Effect.void
}

/** The request's JSON body. An unknown field is refused, so that nobody believes a `tenantId` in it was heeded. */
export const readBody = <A, I>(schema: Schema.Schema<A, I>, limits: BodyLimits): Read<A> =>
  readBytes(limits.maxBodyBytes).pipe(
    Effect.tap((bytes) => checkShape(bytes, limits.maxBodyValues)),
    Effect.tryMap({
      try: (bytes): unknown => JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes) || "{}"),
      catch: (error) => new InvalidRequest({ message: `The body is not JSON: ${describeError(error)}` })
    }),
    Effect.filterOrFail(Predicate.isRecord, () => new InvalidRequest({ message: "The body must be a JSON object" })),
    Effect.flatMap((json) =>
      Either.mapLeft(
        Schema.decodeUnknownEither(schema)(json, { onExcessProperty: "error" }),
        (error) => new InvalidRequest({ message: describeParseError(error) })
      )
    )
  )
