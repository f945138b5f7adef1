import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import { describeError } from "../contract/describe.js"
import { isJson, type Json, type JsonObject } from "../contract/Json.js"
import type { Checked } from "./definition.js"
import { compileJsonSchema } from "./jsonSchema.js"
import { type AnySchema, isEffectSchema } from "./schema/AnySchema.js"
import { roundingIn } from "./schema/exactJson.js"
import { repair } from "./schema/repair.js"
import { standardNormalForm, validateStandard } from "./schema/standard.js"

/** It answers with an Either, unless a Schema has effects. */
export type Check<A> = (json: Json) => Effect.Effect<Checked<A>, string>

/** A Schema's own code may throw. */
const guarded =
  <A>(check: Check<A>): Check<A> =>
  (json) => {
    try {
      const checking = check(json)
      if (Either.isEither(checking)) return checking
      return Effect.catchAllDefect(checking, (defect) => Effect.fail(describeError(defect)))
    } catch (defect) {
      return Either.left(describeError(defect))
    }
  }

export const orElse = <A>(
  checking: Effect.Effect<A, string>,
  next: (fault: string) => Effect.Effect<A, string>
): Effect.Effect<A, string> => {
  if (!Either.isEither(checking)) return Effect.catchAll(checking, next)
  return Either.isLeft(checking) ? next(checking.left as string) : checking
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

interface Reader<A> {
  readonly decode: (json: Json) => Effect.Effect<A, ParseResult.ParseIssue | string>
  readonly normalForm: (value: A, given: string) => Effect.Effect<Json, unknown>
}

/** A Schema's transform need not have an inverse. Where it has none, the JSON that was given is the only true form. */
const readerOf = <A, I>(schema: AnySchema<A, I>): Reader<A> => {
  if (!isEffectSchema(schema)) {
    return {
      decode: (json) => validateStandard(schema, json),
      normalForm: (value, given) => standardNormalForm(schema, value, given)
    }
  }
  const decode = ParseResult.decodeUnknown(schema, { errors: "all" })
  const encode = ParseResult.encode(schema)
  const normalForm = (value: A, given: string) =>
    ParseResult.flatMap(encode(value), (encoded): Effect.Effect<Json, unknown> => {
      const text = JSON.stringify(encoded)
      if (text === given) return Either.right(JSON.parse(text))
      const again = ParseResult.flatMap(decode(JSON.parse(text)), encode)
      return ParseResult.map(again, (twice) => JSON.parse(JSON.stringify(twice) === text ? text : given))
    })
  return { decode, normalForm }
}

export const checkedBy = <A, I>(schema: AnySchema<A, I>): Check<A> => {
  const { decode, normalForm } = readerOf(schema)
  return guarded((json) => {
    // Decoded from a copy, so that whoever gets the value cannot change the record.
    const given = JSON.stringify(json)
    if (given.includes('"__proto__":')) return Either.left("it has a key named __proto__")
    return whenParsed(
      decode(JSON.parse(given)),
      (issue) => Either.left(describeError(typeof issue === "string" ? issue : ParseResult.parseError(issue))),
      (value) =>
        whenParsed(
          normalForm(value, given),
          () => Either.right({ value, json }),
          (json) => Either.right({ value, json })
        )
    )
  })
}

export const checkedByJsonSchema = (schema: JsonObject): Check<JsonObject> => {
  const faultIn = compileJsonSchema(schema)
  return guarded((json) => {
    const fault = faultIn(json)
    // A copy, so that a tool which changes its input cannot change the record.
    return fault ? Either.left(fault) : Either.right({ value: structuredClone(json) as JsonObject, json })
  })
}

export const unlessRounded =
  <A>(check: Check<A>): Check<A> =>
  (json) => {
    const fault = roundingIn(json)
    return fault ? Either.left(fault) : check(json)
  }

/** Tries a value as it came, and only then with its slips undone. `schema` describes what `check` takes. */
export const lenient = <A>(
  check: Check<A>,
  schema: JsonObject,
  options: { readonly dropsUnknownKeys: boolean }
): Check<A> =>
  guarded((json) =>
    orElse(check(json), (refusal) => {
      const { value, fault } = repair(schema, json, options)
      if (fault || value === json) return Either.left(fault ?? refusal)
      return isJson(value) ? check(value) : Either.left("it is nested too deeply")
    })
  )
