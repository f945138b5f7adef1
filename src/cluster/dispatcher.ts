import type { Sharding } from "@effect/cluster/Sharding"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import type * as Scope from "effect/Scope"
import type { Service } from "../app/dispatcher/Dispatcher.js"
import type { StartRequest } from "../app/dispatcher/steps.js"
import { DispatcherUnavailable } from "../app/errors.js"
import { tightestBudget } from "../contract/Budget.js"
import { requestParser } from "../contract/checks.js"
import { RunKey } from "../contract/Identity.js"
import { RunRequest } from "../contract/RunRequest.js"
import { entityIdOf, RunEntity } from "./RunEntity.js"
import { describeFault } from "./storage.js"

const START_ATTEMPTS = 3

const parseRunRequest = requestParser(RunRequest)
const parseRunKey = requestParser(RunKey)

const unavailable = (why: string): Effect.Effect<never, DispatcherUnavailable> =>
  Effect.fail(new DispatcherUnavailable({ message: `${why}. Send the same request again` }))

/** Sends starts and wakes to their runs' entities, wherever those are. */
export const makeDispatcher = Effect.fnUntraced(function* (
  answerTimeout: number
): Effect.fn.Return<Service, never, Sharding | Scope.Scope> {
  const clientOf = yield* RunEntity.client
  const fork = yield* FiberMap.makeRuntime<never, string>()

  const sendStart = (start: StartRequest) =>
    Effect.flatMap(Clock.currentTimeMillis, (now) =>
      clientOf(entityIdOf(start.request)).Start({ ...start, expiresAt: now + answerTimeout })
    ).pipe(Effect.disconnect, Effect.timeout(answerTimeout))

  const start: Service["start"] = Effect.fnUntraced(function* ({ agent, provider, request: given }) {
    const parsed = yield* parseRunRequest(given)
    // A Duration does not survive JSON. This is the form in which the journal holds it.
    const request = { ...parsed, budget: parsed.budget && tightestBudget(parsed.budget) }
    return yield* sendStart({ agent, provider, request }).pipe(
      // The engine would go on waiting at the socket of a frozen runner. A second start of one run is harmless.
      Effect.retry({ while: Cause.isTimeoutException, times: START_ATTEMPTS - 1 }),
      Effect.catchTags({
        TimeoutException: () => unavailable("No runner answered in time, and the run may or may not have started"),
        PersistenceError: (error) => unavailable(`The start could not be stored: ${describeFault(error)}`),
        MailboxFull: () => unavailable("Too many messages are waiting for this run"),
        AlreadyProcessingMessage: () => unavailable("This start is already being handled")
      })
    )
  })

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

  return { start, wake }
})
