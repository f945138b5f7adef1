import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { ParseError } from "effect/ParseResult"
import * as Schema from "effect/Schema"
import { DurationInput } from "./Budget.js"
import { describeError, describeParseError } from "./describe.js"
import { InvalidDefinition, InvalidRequest } from "./errors.js"

/** Names the thing being defined in whatever goes wrong while defining it. */
export const defining = <A>(what: string, define: () => A): A => {
  try {
    return define()
  } catch (error) {
    throw new InvalidDefinition({ message: `${what}: ${describeError(error)}` })
  }
}

export function demand(holds: boolean, fault: string): asserts holds {
  if (!holds) throw new Error(fault)
}

/** `Duration` alone reads NaN and negative numbers as zero. */
export const millisOf = (name: string, duration: unknown): number => {
  demand(Schema.is(DurationInput)(duration), `${name} must be milliseconds, a Duration, or text such as "2 minutes"`)
  return Duration.toMillis(duration)
}

/** As `Schema.validateEither`, but compiled when it is first used, so that importing the library does not pay for it. */
export const validator = <A, I>(schema: Schema.Schema<A, I>): ((value: unknown) => Either.Either<A, ParseError>) => {
  let validate: ReturnType<typeof validator<A, I>> | undefined
  return (value) => {
    validate ??= Schema.validateEither(schema)
    return validate(value)
  }
}

/** Types do not stop a JavaScript caller, or a string with NUL in it. */
export const requestParser = <A, I>(
  schema: Schema.Schema<A, I>
): ((request: A) => Effect.Effect<A, InvalidRequest>) => {
  const validate = validator(schema)
  return (request) =>
    Effect.suspend(() =>
      Either.mapLeft(validate(request), (error) => new InvalidRequest({ message: describeParseError(error) }))
    )
}
