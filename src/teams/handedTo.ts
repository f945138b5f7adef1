import * as Effect from "effect/Effect"
import type { Agent } from "../agent/Agent.js"
import type { RecordedRequest } from "../contract/AgentEvent.js"
import type { StoreError } from "../contract/StoreError.js"
import type { Environment } from "../harness/Environment.js"
import { emptyJournal } from "../harness/journal/Journal.js"
import { lastRunInSession } from "../harness/journal/session/lastRun.js"

/** The agent that had the session's last turn. One whose journal does not verify is found when the history is read. */
export const lastAgentIn = Effect.fnUntraced(function* <R>(
  env: Environment,
  root: Agent<unknown, R>,
  request: RecordedRequest
): Effect.fn.Return<string | undefined, StoreError> {
  const last = yield* lastRunInSession(env, request)
  if (last === undefined) return undefined
  const journal = yield* emptyJournal(env, last.row)
  return journal.absorb(last) === undefined && journal.state.started.agent === root.name
    ? journal.state.agent
    : undefined
})
