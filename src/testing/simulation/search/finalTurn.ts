import * as FastCheck from "effect/FastCheck"
import type { Check } from "../../../agent/check.js"
import type { OutputContract } from "../../../agent/output.js"
import type { Json } from "../../../contract/Json.js"
import { answerOf } from "../../../harness/owner/tools.js"
import type { PlannedTurn } from "../Plan.js"
import { fromJsonSchema } from "./fromJsonSchema.js"

/** A Schema with effects cannot say at once, and has the benefit of the doubt. */
export const passes = (check: Check<unknown>, json: Json): boolean => answerOf(check(json))?._tag !== "Left"

const known = new WeakMap<OutputContract<unknown>, PlannedTurn>()

/** How the model ends once its script has run out: with some output that fits, if one can be found. */
export const finalTurnOf = (contract: OutputContract<unknown>): PlannedTurn => {
  const { jsonSchema, check } = contract
  if (jsonSchema === undefined) return { text: "Done." }
  const turn = known.get(contract) ?? {
    output: FastCheck.sample(fromJsonSchema(jsonSchema), { seed: 1, numRuns: 50 })
      .sort((one, other) => JSON.stringify(one).length - JSON.stringify(other).length)
      .find((output) => passes(check, output))
  }
  known.set(contract, turn)
  return turn.output === undefined ? { text: "Done." } : turn
}
