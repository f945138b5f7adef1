import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Commands from "../../contract/Commands.js"
import { requestParser } from "../../contract/checks.js"
import type { ReadError, ResumeError, RetryError, StartError } from "../../contract/errors.js"
import { Id, isFinalStatus, type RunKey } from "../../contract/Identity.js"
import { RunRequest } from "../../contract/RunRequest.js"
import type { RunSnapshot } from "../../contract/RunView.js"
import type { Listener } from "../../harness/operations/Listener.js"
import { Harness } from "../../harness/Service.js"
import { Catalogue, type SelectError, type Selection } from "../Catalogue.js"

/** Who the journal says resumed, recovered or moved a run, when no person did. */
const ACTOR_ID = "system:dispatcher"

/** A run of one of the app's agents, on the default provider unless one is named. */
export const StartRequest = Schema.Struct({ agent: Id, provider: Schema.optional(Id), request: RunRequest })
export type StartRequest = typeof StartRequest.Type

/** Without `provider`: to what the app now has under the run's name for it, or else to the default. */
export const MigrateRequest = Schema.Struct({ ...Commands.MigrateRequest.fields, provider: Schema.optional(Id) })
export type MigrateRequest = typeof MigrateRequest.Type

export type Needs = Harness | Catalogue

const parseMigrateRequest = requestParser(MigrateRequest)

const selectNearest = (run: RunSnapshot): Effect.Effect<Selection, SelectError | ReadError, Needs> =>
  Effect.flatMap(Catalogue, (catalogue) =>
    Effect.catchTag(catalogue.selectFor(run), "NotInApp", () => catalogue.select({ agent: run.agent }))
  )

/** Starts a run and drives it until it pauses or ends. */
export const begin = Effect.fnUntraced(function* (
  start: StartRequest,
  listener: Listener
): Effect.fn.Return<unknown, StartError | SelectError, Needs> {
  const { agent, context } = yield* (yield* Catalogue).select(start)
  return yield* Effect.provide((yield* Harness).dispatching.run(agent, start.request, listener), context)
})

/** Starts the successor of a run and drives it until it pauses or ends. */
export const succeed = Effect.fnUntraced(function* (
  request: Commands.RetryRequest,
  listener: Listener
): Effect.fn.Return<unknown, RetryError | SelectError, Needs> {
  const harness = yield* Harness
  const { agent, context } = yield* selectNearest(yield* harness.inspect(request))
  return yield* Effect.provide(harness.dispatching.retry(agent, request, listener), context)
})

export const move = Effect.fnUntraced(function* (
  given: MigrateRequest
): Effect.fn.Return<void, ResumeError | SelectError, Needs> {
  const harness = yield* Harness
  const { provider, ...request } = yield* parseMigrateRequest(given)
  const run = yield* harness.inspect(request)
  const { agent, context } = yield* provider === undefined
    ? selectNearest(run)
    : (yield* Catalogue).select({ agent: run.agent, provider })
  yield* Effect.provide(harness.dispatching.migrate(agent, request), context)
})

const takeUp = Effect.fnUntraced(function* (
  { tenantId, runId }: RunKey,
  listener: Listener
): Effect.fn.Return<void, ResumeError | SelectError, Needs> {
  const { inspect, dispatching } = yield* Harness
  const run = yield* inspect({ tenantId, runId })
  if (isFinalStatus(run.status)) return
  const { agent, context } = yield* (yield* Catalogue).selectFor(run)
  const by = { tenantId, actorId: ACTOR_ID }
  yield* Effect.provide(
    run.outcome?.status === "waiting_for_approval"
      ? dispatching.resume(agent, { ...by, checkpointId: run.outcome.checkpointId }, listener)
      : dispatching.recover(agent, { ...by, runId }, listener),
    context
  )
})

/**
 * Takes up a run that is queued, answered, expired or abandoned, and drives it until it pauses or ends. Any other run
 * is left as it is, so this is safe to call at any time, from any process.
 */
export const advance = (
  key: RunKey,
  listener: Listener,
  migrate: boolean
): Effect.Effect<void, ResumeError | SelectError, Needs> =>
  takeUp(key, listener).pipe(
    Effect.catchIf(
      ({ _tag }) => migrate && (_tag === "MigrationRequired" || _tag === "NotInApp"),
      () => Effect.zipRight(move({ ...key, actorId: ACTOR_ID }), takeUp(key, listener))
    ),
    Effect.catchTags({ RunBusy: () => Effect.void, RunNotFound: () => Effect.void })
  )
