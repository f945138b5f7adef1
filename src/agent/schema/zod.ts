import type { StandardSchemaV1 } from "@standard-schema/spec"
import * as Predicate from "effect/Predicate"

interface Payload<A> {
  readonly value: A
  readonly issues: ReadonlyArray<unknown>
}

interface Zod<A> extends StandardSchemaV1<unknown, A> {
  readonly _zod: { run(payload: Payload<unknown>, context: { async: true }): Payload<A> | Promise<Payload<A>> }
  safeParseAsync(value: unknown): Promise<{ readonly data?: A; readonly error?: StandardSchemaV1.FailureResult }>
}

export const isZod = <A>(schema: StandardSchemaV1<unknown, A>): schema is Zod<A> =>
  Predicate.hasProperty(schema, "safeParseAsync") &&
  Predicate.hasProperty(schema, "_zod") &&
  Predicate.hasProperty(schema._zod, "run")

/**
 * zod's own `validate` tries a synchronous parse first, and drops the Promise of any refinement that it meets. One that
 * rejects then ends the process. This drops none, and still answers at once for a schema that has none.
 */
export const validateZod = <A>(
  schema: Zod<A>,
  value: unknown
): StandardSchemaV1.Result<A> | Promise<StandardSchemaV1.Result<A>> => {
  const parsing = schema._zod.run({ value, issues: [] }, { async: true })
  // The issues have no messages yet, so a value that does not fit is parsed again.
  if (!(parsing instanceof Promise))
    return parsing.issues.length === 0 ? { value: parsing.value } : schema["~standard"].validate(value)
  return parsing.then(async (parsed) => {
    if (parsed.issues.length === 0) return { value: parsed.value }
    const { data, error } = await schema.safeParseAsync(value)
    return error ?? { value: data as A }
  })
}
