import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { tightestBudget } from "../../contract/Budget.js"
import { RetryRequest } from "../../contract/Commands.js"
import { requestParser } from "../../contract/checks.js"
import { InvalidRequest, type RetryError } from "../../contract/errors.js"
import { pendingOf } from "../../lifecycle/pending.js"
import { statusOf } from "../../lifecycle/State.js"
import { handOver } from "../../plan/commands.js"
import { inheritanceOf, successorIdOf } from "../../plan/successor.js"
import type * as RunStore from "../../store/RunStore.js"
import { pendingInChildren } from "../../teams/fold.js"
import { openJournal } from "../journal/Journal.js"
import { lastRunInSession } from "../journal/session/lastRun.js"
import { type Activate, begin, demandRoot } from "./activate.js"
import { appendCommand, appendingWith } from "./appendCommand.js"
import { withClaims } from "./handOver.js"
import { checkAgent } from "./takeOver.js"

const parseRetryRequest = requestParser(RetryRequest)

export const retry: Activate<RetryRequest, RetryError> = Effect.fnUntraced(function* (env, agent, given, listener) {
  const { tenantId, actorId, runId, budget } = yield* parseRetryRequest(given)
  const ended = yield* openJournal(env, { tenantId, runId })
  yield* demandRoot(ended)
  yield* checkAgent(ended, agent.name)
  const { key, state, row, head } = ended
  const status = statusOf(state)
  if (status !== "failed" && status !== "limited") {
    return yield* new InvalidRequest({
      message: `Run ${runId} is ${status}. Only a failed or limited run can be retried`
    })
  }
  if (pendingInChildren(state).length > 0) {
    return yield* new InvalidRequest({
      message: `A subagent of run ${runId} has an uncertain write. Settle that first`
    })
  }
  const { store } = env
  const successor = successorIdOf(ended.identity)
  const first = state.started.request
  const { sessionId } = first

  const hasSuccessor = Effect.map(store.load({ tenantId, runId: successor }, 1), (stored) => stored !== undefined)
  const isOvertaken = Effect.gen(function* () {
    const latest = yield* lastRunInSession(env, { ...first, sharedSession: row.sharedSession })
    return latest !== undefined && latest.row.runId !== runId && !(yield* hasSuccessor)
  })
  if (yield* isOvertaken) {
    return yield* new InvalidRequest({
      message: `Session ${sessionId} has gone on since run ${runId}. Only its latest run can be retried`
    })
  }

  let awaitsHandOver = row.pending > 0
  // Only once the successor is stored, so that an uncertain write is always in one inbox entry at least.
  const handOverOnce = Effect.gen(function* () {
    if (awaitsHandOver) yield* appendCommand(env, key, (view) => handOver(view, { successor, actorId }))
    awaitsHandOver = false
  })
  // A slot or the agent's services may take long, and meanwhile a turn may pay, or a person settle, what was copied.
  let isStale = false
  const doubts = pendingOf(state).map(({ id }) => id)
  const hasChanged = Effect.map(store.load(key, row.length), (stored) => stored?.row.length !== row.length)
  const create = Effect.fnUntraced(function* (append: RunStore.Append) {
    isStale = (yield* isOvertaken) || (yield* hasChanged)
    const result = isStale ? "conflict" : yield* store.append(withClaims(append, row, doubts))
    if (result === "appended") yield* Effect.ignoreLogged(handOverOnce)
    if (result !== "over_quota") return result
    isStale = yield* hasChanged
    return "conflict"
  })

  const { drafts, ...inherited } = inheritanceOf(ended)
  const going = begin(
    appendingWith(env, (append) =>
      (append.expected === 0 && append.row.runId === successor ? create : store.append)(append)
    ),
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
      lastAgent: state.agent,
      restoredAt: row.restoredAt,
      isSame: ({ continues }) => continues?.runId === runId
    },
    listener
  )
  const outcome = yield* Effect.either(going)
  if (isStale && Either.isLeft(outcome)) return yield* retry(env, agent, given, listener)
  // Whoever stored the successor may have stopped before handing over.
  if (awaitsHandOver && (Either.isRight(outcome) || (outcome.left._tag === "RunBusy" && (yield* hasSuccessor)))) {
    yield* handOverOnce
  }
  return yield* outcome
})
