import * as Effect from "effect/Effect"
import { CancelRequest, DecideRequest, SettleRequest } from "../../contract/Commands.js"
import { requestParser } from "../../contract/checks.js"
import { type AnswerError, InvalidRequest, type ReadError } from "../../contract/errors.js"
import type { RunKey } from "../../contract/Identity.js"
import type { RunOutcome } from "../../contract/RunOutcome.js"
import * as Commands from "../../plan/commands.js"
import type { Environment } from "../Environment.js"
import { type Journal, openJournal } from "../journal/Journal.js"

const parseDecideRequest = requestParser(DecideRequest)
const parseSettleRequest = requestParser(SettleRequest)
const parseCancelRequest = requestParser(CancelRequest)

/** Appends what a command gives, without owning the run. If someone else wrote first, it decides again on that. */
export const appendCommand = Effect.fnUntraced(function* <Refusal>(
  env: Environment,
  key: RunKey,
  command: (view: Commands.View) => Commands.Answer<Refusal>
) {
  const { limits, prices } = env
  const journal: Journal = yield* openJournal(env, key)
  while (true) {
    const { state, events, identity, row } = journal
    const view = {
      state,
      events,
      identity,
      limits,
      lookUp: prices.lookUp,
      now: journal.now(),
      leaseUntil: row.dueAt ?? 0
    }
    const { drafts, refusal } = command(view)
    for (const draft of drafts) {
      const fault = journal.stage(draft, limits.maxEventBytes)
      if (fault === "too_large")
        return yield* new InvalidRequest({ message: `The answer is larger than ${limits.maxEventBytes} bytes` })
      if (fault) throw fault
    }
    if ((yield* journal.append("bystander")) === "appended") return refusal ? yield* Effect.fail(refusal) : journal
    yield* journal.refresh()
  }
})

export const decide = (env: Environment, given: DecideRequest): Effect.Effect<void, AnswerError> =>
  Effect.flatMap(parseDecideRequest(given), (request) =>
    Effect.asVoid(appendCommand(env, request, (view) => Commands.decide(view, request)))
  )

export const settle = (env: Environment, given: SettleRequest): Effect.Effect<void, AnswerError> =>
  parseSettleRequest(given).pipe(
    Effect.tap(({ candidate }) => (candidate === undefined ? Effect.void : env.prices.load)),
    Effect.flatMap((request) => appendCommand(env, request, (view) => Commands.settle(view, request))),
    Effect.asVoid
  )

/** A write is in flight. Its owner will record how it ends, and then end the run. */
export interface Cancelling {
  readonly status: "cancelling"
  readonly runId: string
}

export const cancel = (env: Environment, given: CancelRequest): Effect.Effect<RunOutcome | Cancelling, ReadError> =>
  Effect.flatMap(parseCancelRequest(given), (request) =>
    Effect.map(
      appendCommand(env, request, (view) => Commands.cancel(view, request)),
      ({ outcome }) => outcome ?? { status: "cancelling", runId: request.runId }
    )
  )
