import * as Effect from "effect/Effect"
import type { RecordedRequest } from "../../../contract/AgentEvent.js"
import type { StoreError } from "../../../contract/StoreError.js"
import type { StoredRun } from "../../../store/RunStore.js"
import type { Environment } from "../../Environment.js"

/** The newest run of a request's session, not yet verified. */
export const lastRunInSession = (
  { store }: Environment,
  { tenantId, actorId, sessionId, sharedSession }: RecordedRequest
): Effect.Effect<StoredRun | undefined, StoreError> =>
  sessionId === undefined
    ? Effect.succeed(undefined)
    : Effect.map(
        store.loadSession({ tenantId, sessionId, actorId: sharedSession ? null : actorId, limit: 1 }),
        ([last]) => last
      )
