import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { ResumeError, StartError } from "../../contract/errors.js"
import { Id, isFinalStatus, type RunKey } from "../../contract/Identity.js"
import { RunRequest } from "../../contract/RunRequest.js"
import { Harness } from "../../harness/Service.js"
import { Catalogue, type SelectError } from "../Catalogue.js"

/** Who the journal says resumed or recovered a run, when no person did. */
const ACTOR_ID = "system:dispatcher"

/** A run of one of the app's agents, on the default provider unless one is named. */
export const StartRequest = Schema.Struct({ agent: Id, provider: Schema.optional(Id), request: RunRequest })
export type StartRequest = typeof StartRequest.Type

/**
 * Starts a run and drives it until it pauses or ends. `onDurable` runs once the start is in the store, which it also
 * is when the same request came before.
 */
export const begin = Effect.fnUntraced(function* (
  start: StartRequest,
  onDurable: Effect.Effect<unknown>
): Effect.fn.Return<void, StartError | SelectError, Harness | Catalogue> {
  const harness = yield* Harness
  const { agent, context } = yield* (yield* Catalogue).select(start)
  let told = false
  const tell = Effect.suspend(() => {
    if (told) return Effect.void
    told = true
    return onDurable
  })
  yield* harness.stream(agent, start.request).pipe(
    Stream.runForEachChunk(() => tell),
    Effect.catchTag("RunBusy", () => tell),
    Effect.provide(context)
  )
})

/**
 * Resumes a run whose pause is answered or has expired, or recovers one whose lease has lapsed, and drives it until
 * it pauses or ends. Any other run is left as it is, so this is safe to call at any time, from any process.
 */
export const advance = Effect.fnUntraced(
  function* ({ tenantId, runId }: RunKey): Effect.fn.Return<void, ResumeError | SelectError, Harness | Catalogue> {
    const harness = yield* Harness
    const run = yield* harness.inspect({ tenantId, runId })
    if (isFinalStatus(run.status)) return
    if (run.leaseExpiresAt !== undefined && Date.parse(run.leaseExpiresAt) > (yield* Clock.currentTimeMillis)) return
    const { agent, context } = yield* (yield* Catalogue).selectFor(run)
    const by = { tenantId, actorId: ACTOR_ID }
    yield* Effect.provide(
      run.outcome?.status === "waiting_for_approval"
        ? harness.resume(agent, { ...by, checkpointId: run.outcome.checkpointId })
        : harness.recover(agent, { ...by, runId }),
      context
    )
  },
  Effect.catchTags({ RunBusy: () => Effect.void, RunNotFound: () => Effect.void })
)
