import * as Effect from "effect/Effect"
import type { RecordedRequest } from "../../contract/AgentEvent.js"
import { InvalidRequest, type JournalCorrupt } from "../../contract/errors.js"
import type { StoreError } from "../../contract/StoreError.js"
import type { Environment } from "../Environment.js"
import { openJournal } from "../journal/Journal.js"

/** Any other id would hide nothing, and the model would be shown a turn that its user has taken back. */
export const checkReplaces = Effect.fnUntraced(function* (
  env: Environment,
  { tenantId, actorId, sessionId, sharedSession, replaces }: RecordedRequest
): Effect.fn.Return<void, InvalidRequest | StoreError | JournalCorrupt> {
  if (sessionId === undefined) return yield* new InvalidRequest({ message: "replaces needs a sessionId" })
  const [last] = yield* env.store.loadSession({
    tenantId,
    sessionId,
    actorId: sharedSession ? null : actorId,
    limit: 1
  })
  // A run and its successors are one turn.
  for (let runId = last?.row.runId; runId !== undefined; ) {
    if (runId === replaces) return
    runId = yield* openJournal(env, { tenantId, runId }).pipe(
      Effect.map(({ state }) => state.started.continues?.runId),
      Effect.catchTag("RunNotFound", () => Effect.succeed(undefined))
    )
  }
  return yield* new InvalidRequest({
    message: `Run ${replaces} is not the last turn of session ${sessionId}, so it cannot be replaced`
  })
})
