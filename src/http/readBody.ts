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
import { BodyTooLarge } from "./errors.js"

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

/** The request's JSON body. An unknown field is refused, so that nobody believes a `tenantId` in it was heeded. */
export const readBody = <A, I>(schema: Schema.Schema<A, I>, limit: number): Read<A> =>
  readBytes(limit).pipe(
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
