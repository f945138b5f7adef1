import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { describeParseError } from "../contract/describe.js"
import { InvalidRequest } from "../contract/errors.js"
import type * as RunStore from "../store/RunStore.js"
import type { Chain } from "./chain.js"
import type { PriceList } from "./prices.js"
import type { ResolvedLimits } from "./settings.js"
import type { VerifiedRuns } from "./VerifiedRuns.js"

/** What every operation of one harness shares. */
export interface Core {
  readonly store: RunStore.Service
  readonly chain: Chain
  readonly verified: VerifiedRuns
  readonly limits: ResolvedLimits
  readonly tariffOf: PriceList
  readonly captureContent?: boolean | undefined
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
