import type { StandardSchemaV1 } from "@standard-schema/spec"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { demand } from "../../contract/checks.js"
import { describeError } from "../../contract/describe.js"
import { EFFECT_4_REMEDY, isStandard, validateStandard } from "./standard.js"

/** A Schema of Effect 3, or any Standard Schema, which reads `I` as `A`. */
export type AnySchema<A, I> = Schema.Schema<A, I> | StandardSchemaV1<I, A>

/** What turns a tool's `A` into the `I` that the model gets. A Standard Schema has no encoder, so it runs forwards. */
export type ResultSchema<A, I> = Schema.Schema<A, I> | StandardSchemaV1<A, I>

export const isEffectSchema = <A, I>(schema: Schema.Schema<A, I> | StandardSchemaV1): schema is Schema.Schema<A, I> =>
  Schema.isSchema(schema)

export const demandSchema = (name: string, schema: unknown): void => {
  if (Schema.isSchema(schema) || isStandard(schema)) return
  demand(!Predicate.hasProperty(schema, "~effect/Schema/Schema"), `${name} is a Schema of Effect 4. ${EFFECT_4_REMEDY}`)
  demand(false, `${name} must be a Schema from Effect 3, or a Standard Schema such as zod's`)
}

export const decoderOf = <A, I>(schema: AnySchema<A, I>): ((json: unknown) => Effect.Effect<A, string>) => {
  if (!isEffectSchema(schema)) return (json) => validateStandard(schema, structuredClone(json))
  const decode = Schema.decodeUnknown(schema)
  return (json) => Effect.mapError(decode(json), describeError)
}

export const encoderOf = <A, I>(schema: ResultSchema<A, I>): ((value: A) => Effect.Effect<I, string>) => {
  if (!isEffectSchema(schema)) return (value) => validateStandard(schema, value)
  const encode = Schema.encode(schema)
  return (value) => Effect.mapError(encode(value), describeError)
}
