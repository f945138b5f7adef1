import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { tightestBudget } from "../../contract/Budget.js"
import { RetryRequest } from "../../contract/Commands.js"
import { requestParser } from "../../contract/checks.js"
import { InvalidRequest, type RetryError } from "../../contract/errors.js"
import { statusOf } from "../../lifecycle/State.js"
import { handOver } from "../../plan/commands.js"
import { inheritanceOf, successorIdOf } from "../../plan/successor.js"
import { openJournal } from "../journal/Journal.js"
import { type Activate, begin, checkAgent } from "./activate.js"
import { appendCommand } from "./answers.js"

const parseRetryRequest = requestParser(RetryRequest)

export const retry: Activate<RetryRequest, RetryError> = Effect.fnUntraced(function* (env, agent, given, listener) {
  const { tenantId, actorId, runId, budget } = yield* parseRetryRequest(given)
  const ended = yield* openJournal(env, { tenantId, runId })
  yield* checkAgent(ended, agent.name)
  const { state, row, head } = ended
  const status = statusOf(state)
  if (status !== "failed" && status !== "limited") {
    return yield* new InvalidRequest({
      message: `Run ${runId} is ${status}. Only a failed or limited run can be retried`
    })
  }
  const successor = successorIdOf(ended.identity)
  const hasSuccessor = Effect.map(env.store.load({ tenantId, runId: successor }, 1), (stored) => stored !== undefined)
  const first = state.started.request
  const { sessionId } = first
  if (sessionId !== undefined && !(yield* hasSuccessor)) {
    const [latest] = yield* env.store.loadSession({
      tenantId,
      sessionId,
      actorId: row.sharedSession ? null : first.actorId,
      limit: 1
    })
    if (latest && latest.row.runId !== runId && latest.row.runId !== successor) {
      return yield* new InvalidRequest({
        message: `Session ${sessionId} has gone on since run ${runId}. Only its latest run can be retried`
      })
    }
  }
  const { drafts, ...inherited } = inheritanceOf(ended)
  const going = begin(
    env,
    agent,
    {
      request: {
        ...first,
        runId: successor,
        sharedSession: row.sharedSession || undefined,
        budget: budget ? tightestBudget(budget) : first.budget
      },
      continues: { runId, head, actorId, ...inherited },
      drafts,
      isSame: ({ continues }) => continues?.runId === runId
    },
    listener
  )
  const outcome = yield* Effect.either(going)
  // Only once the successor is stored, so that an uncertain write is always in one inbox entry at least.
  if (row.pending > 0 && (Either.isRight(outcome) || (outcome.left._tag === "RunBusy" && (yield* hasSuccessor)))) {
    yield* appendCommand(env, ended.key, (view) => handOver(view, { successor, actorId }))
  }
  return yield* outcome
})
