import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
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

/** Types do not stop a JavaScript caller, or a string with NUL in it. */
export const requestParser = <A, I>(
  schema: Schema.Schema<A, I>
): ((request: A) => Effect.Effect<A, InvalidRequest>) => {
  const validate = Schema.validateEither(schema)
  return (request) =>
    Effect.suspend(() =>
      Either.mapLeft(validate(request), (error) => new InvalidRequest({ message: describeParseError(error) }))
    )
}
