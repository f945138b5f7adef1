import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import type * as Schema from "effect/Schema"
import { describeError } from "../contract/describe.js"
import type { Json } from "../contract/Json.js"

/** What user code returned, as an Effect. */
export const asEffect = <A, R>(
  result: Effect.Effect<A, unknown, R> | PromiseLike<A> | A
): Effect.Effect<A, unknown, R> =>
  Effect.isEffect(result)
    ? (result as Effect.Effect<A, unknown, R>)
    : // As `Effect.tryPromise`, without the finalizer that it sets up even where there is nothing to cancel.
      Effect.async((resume) => {
        Promise.resolve(result as A).then(
          (value) => resume(Effect.succeed(value)),
          (error) => resume(Effect.fail(error))
        )
      })

/** A value that fits its schema, and its normal JSON form: defaults filled in, unknown keys gone. */
export interface Checked<A> {
  readonly value: A
  readonly json: Json
}

/** A Schema with no effects answers at once, as an Either. Any other might never answer. */
const whenParsed = <A, E, B, E2>(
  parsing: Effect.Effect<A, E>,
  onFailure: (issue: E | string) => Effect.Effect<B, E2>,
  onSuccess: (value: A) => Effect.Effect<B, E2>
): Effect.Effect<B, E2> => {
  if (Either.isEither(parsing))
    return Either.match(parsing as Either.Either<A, E>, { onLeft: onFailure, onRight: onSuccess })
  const bounded = Effect.timeoutFail(Effect.disconnect(parsing), {
    duration: "30 seconds",
    onTimeout: () => "checking it took over 30 seconds"
  })
  return Effect.matchEffect(bounded, { onFailure, onSuccess })
}

/** A Schema's transform need not have an inverse. Where it has none, the JSON that was given is the only true form. */
export const checkedBy = <A, I>(schema: Schema.Schema<A, I>): ((json: Json) => Effect.Effect<Checked<A>, string>) => {
  const decode = ParseResult.decodeUnknown(schema, { errors: "all" })
  const encode = ParseResult.encode(schema)
  const normalForm = (value: A, given: string) =>
    ParseResult.flatMap(encode(value), (encoded): Effect.Effect<Json, unknown> => {
      const text = JSON.stringify(encoded)
      if (text === given) return Either.right(JSON.parse(text))
      const again = ParseResult.flatMap(decode(JSON.parse(text)), encode)
      return ParseResult.map(again, (twice) => JSON.parse(JSON.stringify(twice) === text ? text : given))
    })
  return (json) =>
    Effect.suspend(() => {
      // Decoded from a copy, so that whoever gets the value cannot change the record.
      const given = JSON.stringify(json)
      if (given.includes('"__proto__":')) return Effect.fail("it has a key named __proto__")
      return whenParsed(
        decode(JSON.parse(given)),
        (issue) => Effect.fail(describeError(typeof issue === "string" ? issue : ParseResult.parseError(issue))),
        (value) =>
          whenParsed(
            normalForm(value, given),
            () => Effect.succeed({ value, json }),
            (json) => Effect.succeed({ value, json })
          )
      )
    }).pipe(Effect.catchAllDefect((defect) => Effect.fail(describeError(defect))))
}
