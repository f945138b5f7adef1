import type * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FastCheck from "effect/FastCheck"
import type { OutputContract } from "../../../agent/output.js"
import type { Tool } from "../../../agent/Tool.js"
import type { Json, JsonObject } from "../../../contract/Json.js"
import { answerOf } from "../../../harness/owner/atOnce.js"
import type { PlannedTurn } from "../Plan.js"
import { fromJsonSchema } from "./fromJsonSchema.js"

/** A Schema with effects cannot say at once, and has the benefit of the doubt. */
export const passes = (check: (json: Json) => Effect.Effect<unknown, string>, json: Json): boolean =>
  answerOf(check(json))?._tag !== "Left"

const known = new WeakMap<object, Json | undefined>()

const shortestFitting = (owner: object, schema: () => JsonObject, fits: (json: Json) => boolean): Json | undefined => {
  const draw = (): Json | undefined =>
    FastCheck.sample(fromJsonSchema(schema()), { seed: 1, numRuns: 50 })
      .sort((one, other) => JSON.stringify(one).length - JSON.stringify(other).length)
      .find(fits)
  if (!known.has(owner)) known.set(owner, Either.getOrUndefined(Either.try(draw)))
  return known.get(owner)
}

/** How the model ends once its script has run out: with some output that fits, if one can be found. */
export const finalTurnOf = (contract: OutputContract<unknown>): PlannedTurn => {
  const { jsonSchema, check } = contract
  const output =
    jsonSchema &&
    shortestFitting(
      contract,
      () => jsonSchema,
      (json) => passes(check, json)
    )
  return output === undefined ? { text: "Done." } : { output }
}

/** What the job of a waiting tool calls back with: something that fits, if that can be found. */
export const resultFor = ({ role }: Tool): Json => {
  if (role?.kind !== "callback" || role.outputSchema === undefined) return "Done."
  const fits = (json: Json): boolean => passes((output) => role.accept(output, null), json)
  return shortestFitting(role, role.outputSchema, fits) ?? null
}
