import * as Effect from "effect/Effect"
import type { RecordedRequest } from "../../contract/AgentEvent.js"
import { InvalidRequest, type JournalCorrupt } from "../../contract/errors.js"
import type { StoreError } from "../../contract/StoreError.js"
import type { Environment } from "../Environment.js"
import { findJournal, type Journal } from "../journal/Journal.js"
import { lastRunInSession } from "../journal/session/lastRun.js"

/** Any other id would hide nothing, and the model would be shown a turn that its user has taken back. */
export const checkReplaces = Effect.fnUntraced(function* (
  env: Environment,
  request: RecordedRequest
): Effect.fn.Return<void, InvalidRequest | StoreError | JournalCorrupt> {
  const { tenantId, sessionId, replaces } = request
  if (sessionId === undefined) return yield* new InvalidRequest({ message: "replaces needs a sessionId" })
  const last = yield* lastRunInSession(env, request)
  // A run and its successors are one turn.
  for (let runId = last?.row.runId; runId !== undefined; ) {
    if (runId === replaces) return
    const run: Journal | undefined = yield* findJournal(env, { tenantId, runId })
    runId = run?.state.started.continues?.runId
  }
  return yield* new InvalidRequest({
    message: `Run ${replaces} is not the last turn of session ${sessionId}, so it cannot be replaced`
  })
})
