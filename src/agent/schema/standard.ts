import { isDeepStrictEqual } from "node:util"
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import { demand } from "../../contract/checks.js"
import { MASK, namesCredential } from "../../contract/credentials.js"
import { describeError } from "../../contract/describe.js"
import { isJsonObject, isPlainObject, type Json } from "../../contract/Json.js"
import { isZod, validateZod } from "./zod.js"

/** Schemas of arktype are functions. */
export const isStandard = (schema: unknown): schema is StandardSchemaV1 =>
  Predicate.hasProperty(schema, "~standard") && Predicate.hasProperty(schema["~standard"], "validate")

export const EFFECT_4_REMEDY = "Give Schema.toStandardJSONSchemaV1(Schema.toStandardSchemaV1(schema))"

const converters: Readonly<Record<string, string>> = {
  valibot: "Wrap it in toStandardJsonSchema, from @valibot/to-json-schema",
  effect: EFFECT_4_REMEDY,
  zod: 'Import z from "zod" 4.2 or later, and not from "zod/mini" or "zod/v3"'
}

/** These two refuse to describe a schema with a refinement of the user's own. `validate` still enforces it. */
const skippingRefinements: Readonly<Record<string, Record<string, unknown>>> = {
  valibot: { overrideAction: ({ jsonSchema }: { jsonSchema: object }) => jsonSchema },
  arktype: {
    fallback: Object.fromEntries(
      ["predicate", "defaultValue", "patternFlags", "patternIntersection"].map((code) => [
        code,
        ({ base }: { base: object }) => base
      ])
    )
  }
}

/** What the model has to write: the schema's input, before defaults and transforms. */
export const standardJsonSchema = (schema: StandardSchemaV1): object => {
  const { vendor, jsonSchema }: Partial<StandardJSONSchemaV1.Props> = schema["~standard"]
  const remedy = converters[vendor ?? ""] ?? "It must implement Standard JSON Schema"
  demand(jsonSchema !== undefined, `its ${vendor} schema cannot be shown to a model as JSON Schema. ${remedy}`)
  return jsonSchema.input({ target: "draft-2020-12", libraryOptions: skippingRefinements[vendor ?? ""] })
}

const describeIssue = ({ path = [], message }: StandardSchemaV1.Issue): string => {
  const keys = Array.from(path, (segment) => String(typeof segment === "object" ? segment.key : segment))
  // Some libraries quote the value.
  const said = namesCredential(keys.at(-1) ?? "") ? `${MASK} is not valid` : message
  return keys.length === 0 ? said : `${keys.join(".")}: ${said}`
}

const MAX_ISSUES = 5

const outcomeOf = <A>(result: StandardSchemaV1.Result<A>): Either.Either<A, string> =>
  result.issues === undefined
    ? Either.right(result.value)
    : Either.left(describeError(Array.from(result.issues).slice(0, MAX_ISSUES).map(describeIssue).join("; ")))

/** It answers with an Either, unless the schema is asynchronous. */
export const validateStandard = <A>(schema: StandardSchemaV1<unknown, A>, value: unknown): Effect.Effect<A, string> => {
  try {
    const result = isZod(schema) ? validateZod(schema, value) : schema["~standard"].validate(value)
    if (!Predicate.isPromiseLike(result)) return outcomeOf(result)
    const settled = Promise.resolve(result).then(outcomeOf, (error) => Either.left(describeError(error)))
    return Effect.flatten(Effect.promise(() => settled))
  } catch (error) {
    return Either.left(describeError(error))
  }
}

/** The given JSON, with the fields that the schema added and without those that it dropped. */
const withFieldsOf = (value: unknown, given: Json | undefined): unknown => {
  if (Array.isArray(given) && Array.isArray(value) && given.length === value.length) {
    return value.map((item, index) => withFieldsOf(item, given[index]))
  }
  if (!isJsonObject(given) || !isPlainObject(value)) return given === undefined ? value : given
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, withFieldsOf(field, given[key])]))
}

/**
 * JSON for the record and the approver, from which the schema gives this very value again. A Standard Schema has no
 * encoder, so each likely form is tried. What was given is the last resort.
 */
export const standardNormalForm = (schema: StandardSchemaV1, value: unknown, given: string): Effect.Effect<Json> => {
  const firstOf = ([form, ...rest]: ReadonlyArray<() => unknown>): Effect.Effect<Json> => {
    const text = form ? Either.getOrUndefined(Either.try(() => JSON.stringify(form()))) : given
    if (text === undefined) return firstOf(rest)
    if (text === given) return Either.right(JSON.parse(given))
    const judge = (again: Either.Either<unknown, unknown>): Effect.Effect<Json> =>
      Either.isRight(again) && isDeepStrictEqual(again.right, value) ? Either.right(JSON.parse(text)) : firstOf(rest)
    const again = validateStandard(schema, JSON.parse(text))
    return Either.isEither(again) ? judge(again) : Effect.flatMap(Effect.either(again), judge)
  }
  return firstOf([() => value, () => withFieldsOf(value, JSON.parse(given))])
}
