import type { Sharding } from "@effect/cluster/Sharding"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import type * as Scope from "effect/Scope"
import type { Service } from "../app/dispatcher/Dispatcher.js"
import { requestParser } from "../contract/checks.js"
import { RunKey } from "../contract/Identity.js"
import { entityIdOf, RunEntity } from "./RunEntity.js"
import { describeFault } from "./storage.js"

const parseRunKey = requestParser(RunKey)

/** Starts a run on this runner, so that no task leaves it, and sends wakes to their runs' entities. */
export const makeDispatcher = Effect.fnUntraced(function* (
  executor: Service
): Effect.fn.Return<Service, never, Sharding | Scope.Scope> {
  const clientOf = yield* RunEntity.client
  const fork = yield* FiberMap.makeRuntime<never, string>()

  const wake: Service["wake"] = ({ tenantId, runId }) =>
    Effect.sync(() => {
      const entityId = entityIdOf({ tenantId, runId })
      const send = parseRunKey({ tenantId, runId }).pipe(
        Effect.flatMap((key) => clientOf(entityId).Wake(key, { discard: true })),
        Effect.catchAll((error) => Effect.logWarning(`A run could not be woken: ${describeFault(error)}`)),
        Effect.annotateLogs({ tenantId, runId })
      )
      fork(entityId, Effect.interruptible(send))
    })

  return { ...executor, wake }
})
