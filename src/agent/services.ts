import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as Layer from "effect/Layer"
import type { RecordedRequest } from "../contract/AgentEvent.js"
import { describeToolError } from "../contract/describe.js"
import { ServicesUnavailable } from "../contract/errors.js"
import { currentRedaction, logFailure } from "../contract/logFailure.js"
import type { Agent } from "./Agent.js"
import type { Requester } from "./Tool.js"

/** Where the clients of `@effect/sql` keep an open transaction. They are named here, so as not to load any of them. */
const TRANSACTION_KEY = /^@effect\/sql.*Transaction/

const outsideTransactions = <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.contextWithEffect(({ unsafeMap }: Context.Context<R>) => {
    const rest = [...unsafeMap].filter(([key]) => !TRANSACTION_KEY.test(key))
    return rest.length === unsafeMap.size
      ? work
      : Effect.mapInputContext(work, () => Context.unsafeMake<R>(new Map(rest)))
  })

export const requesterOf = ({ tenantId, actorId, roles = [], runId, sessionId }: RecordedRequest): Requester => ({
  tenantId,
  actorId,
  roles: [...roles],
  runId,
  sessionId
})

/** The agent's `provide`, for the run's own requester. */
export const servicesFor = <R>(
  { provide = () => Layer.empty }: Pick<Agent<unknown, R>, "provide">,
  request: RecordedRequest
): Layer.Layer<never, ServicesUnavailable, R> => {
  const { runId } = request
  const unavailable = (cause: Cause.Cause<unknown>): Effect.Effect<never, ServicesUnavailable> => {
    const message = `The agent's services could not be built for run ${runId}: ${describeToolError(Cause.squash(cause))}`
    const log = Effect.annotateLogs(logFailure("The agent's provide failed", cause), {
      tenantId: request.tenantId,
      runId
    })
    return FiberRef.getWith(currentRedaction, (redact) =>
      Effect.zipRight(log, new ServicesUnavailable({ runId, message: redact?.(message) ?? message }))
    )
  }
  return Layer.catchAllCause(
    Layer.suspend(() => provide(requesterOf(request))),
    (cause) => Layer.effectDiscard(unavailable(cause))
  )
}

/**
 * A run outlives the request that drives it, so it borrows neither that request's transaction, which could roll back a
 * write that the journal holds as done, nor the services that the agent makes for the run's own requester.
 */
export const onBehalfOf = <A, E, R, R2>(
  agent: Pick<Agent<unknown, R2>, "provide">,
  request: RecordedRequest,
  work: Effect.Effect<A, E, R>
): Effect.Effect<A, E | ServicesUnavailable, R | R2> =>
  outsideTransactions(agent.provide ? Effect.provide(work, servicesFor(agent, request)) : work)
