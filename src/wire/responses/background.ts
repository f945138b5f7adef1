import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Json } from "../../contract/Json.js"
import type { ModelCandidate } from "../../contract/ModelCandidate.js"
import type { ModelError } from "../../contract/ModelError.js"
import { classifyFailure } from "../errors.js"
import { asObject } from "../fields.js"
import { readResponsesResponse, responsesUsage } from "./response.js"

/** Turns a fetched background response into the candidate for `Harness.settle`. It gives none while that runs. */
export const readBackgroundResponse = (response: unknown): Effect.Effect<Option.Option<ModelCandidate>, ModelError> => {
  // Every field is checked as it is read.
  const body = asObject(response as Json) ?? {}
  return Effect.try({
    try: () => {
      const answer = readResponsesResponse(body, {})
      return "output" in answer ? Option.some(answer) : Option.none()
    },
    catch: (thrown) => classifyFailure(thrown, { secrets: [], usage: responsesUsage(body) })
  })
}
