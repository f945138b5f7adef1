import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { describeError } from "../contract/describe.js"
import { InvalidDefinition } from "../contract/errors.js"
import type { Json } from "../contract/Json.js"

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

/** A value that fits its schema, and its normal JSON form: defaults filled in, unknown keys gone. */
export interface Checked<A> {
  readonly value: A
  readonly json: Json
}

export const checkedBy = <A, I>(schema: Schema.Schema<A, I>): ((json: Json) => Effect.Effect<Checked<A>, string>) => {
  const decode = Schema.decodeUnknown(schema, { errors: "all" })
  const encode = Schema.encode(schema)
  return (json) =>
    Effect.suspend(() => decode(json)).pipe(
      Effect.flatMap((value) => Effect.map(encode(value), (encoded) => ({ value, json: encoded as Json }))),
      Effect.mapError(describeError),
      Effect.catchAllDefect((defect) => Effect.fail(describeError(defect)))
    )
}
