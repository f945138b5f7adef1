import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { RunStore } from "../store/RunStore.js"
import { ServiceUnavailable } from "./errors.js"
import { concealFaults } from "./faults.js"
import { shared } from "./shared.js"

/** Fails unless the store can be read and written. Anyone may ask, so only one check is under way at a time. */
export const makeHealthCheck: Effect.Effect<
  Effect.Effect<void, ServiceUnavailable>,
  never,
  RunStore | Scope.Scope
> = Effect.gen(function* () {
  const store = yield* RunStore
  const check = yield* shared(() =>
    Effect.zipRight(store.load({ tenantId: "health", runId: "health" }), store.check).pipe(
      concealFaults,
      Effect.disconnect,
      Effect.timeoutFail({
        duration: "5 seconds",
        onTimeout: () => new ServiceUnavailable({ message: "The store is not answering. Try again later" })
      })
    )
  )
  return check({})
})
