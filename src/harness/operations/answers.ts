import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Approvals from "../../approvals/decide.js"
import {
  type AnswerRequest,
  CallbackAnswer,
  CancelRequest,
  DecideRequest,
  QuestionAnswer,
  SendRequest,
  SettleRequest
} from "../../contract/Commands.js"
import { requestParser } from "../../contract/checks.js"
import { type AnswerError, InvalidRequest, type ReadError } from "../../contract/errors.js"
import type { RunKey } from "../../contract/Identity.js"
import type { Json } from "../../contract/Json.js"
import type { RunOutcome } from "../../contract/RunOutcome.js"
import { isFinal } from "../../lifecycle/State.js"
import * as Messages from "../../messages/plan.js"
import type { Answer, View } from "../../plan/answers.js"
import * as Commands from "../../plan/commands.js"
import { cancelTree } from "../../teams/cancel.js"
import { alertingRoots, openHolderOf, rootKeyOf, tellParents } from "../../teams/relay.js"
import { holdsSecret, redactJson, redactText } from "../../trust/redaction.js"
import { answerCallback, answerQuestion, unknownCallback } from "../../waits/answer.js"
import { runNamedBy } from "../../waits/token.js"
import type { Environment } from "../Environment.js"
import { type Journal, openJournal } from "../journal/Journal.js"
import { appendCommand, appendTo } from "./appendCommand.js"
import { claiming, finishHandOver } from "./handOver.js"

const parseDecideRequest = requestParser(DecideRequest)
const parseSettleRequest = requestParser(SettleRequest)
const parseCancelRequest = requestParser(CancelRequest)
const parseQuestionAnswer = requestParser(QuestionAnswer)
const parseCallbackAnswer = requestParser(CallbackAnswer)
const parseSendRequest = requestParser(SendRequest)

/** A repeat is compared with what was recorded, and so has to be redacted first. */
const redacted = <A extends Json | undefined>({ redact }: Environment, value: A): A =>
  redact.length === 0 || value === undefined ? value : (redactJson(redact, value) as A)

/** Parents are told after a refusal or a repeat too, since whoever answered first may have stopped before telling them. */
const answerIn = <Refusal>(
  journal: Journal,
  command: (view: View) => Answer<Refusal>
): Effect.Effect<RunKey, Refusal | ReadError> =>
  Effect.flatMap(Effect.either(appendTo(journal, command)), (answered) => {
    journal.dropStaged()
    return Effect.zipRight(tellParents(journal), Effect.as(answered, rootKeyOf(journal)))
  })

export const decide = (env: Environment, given: DecideRequest): Effect.Effect<void, AnswerError> =>
  Effect.gen(function* () {
    const request = yield* parseDecideRequest(given)
    // What runs is what is recorded, and nobody has approved the masked form.
    if (holdsSecret(env.redact, request.input ?? null))
      return yield* new InvalidRequest({
        message: "The edited input holds text that is redacted, so it cannot be recorded"
      })
    yield* answerIn(yield* openHolderOf(env, request), (view) => Approvals.decide(view, request))
  })

export const settle = (env: Environment, given: SettleRequest): Effect.Effect<void, AnswerError> =>
  Effect.gen(function* () {
    const request = yield* parseSettleRequest(given)
    if (request.candidate !== undefined) yield* env.prices.load
    const journal = yield* openHolderOf(claiming(env, request.pendingId), request)
    yield* finishHandOver(journal)
    yield* answerIn(journal, (view) => Commands.settle(view, { ...request, output: redacted(env, request.output) }))
  })

const callBack = Effect.fnUntraced(function* (env: Environment, given: typeof CallbackAnswer.Type) {
  const { token, output } = yield* Effect.mapError(
    parseCallbackAnswer(given),
    () =>
      new InvalidRequest({ message: "A callback takes a token, which is text, an output, which is JSON, and no more" })
  )
  const key = runNamedBy(token)
  if (key === undefined) return yield* unknownCallback()
  const journal = yield* Effect.catchTags(openJournal(alertingRoots(env), key), {
    RunNotFound: unknownCallback,
    JournalCorrupt: unknownCallback
  })
  return yield* answerIn(journal, (view) => answerCallback(view, token, redacted(env, output)))
})

export const answer = (env: Environment, given: AnswerRequest): Effect.Effect<RunKey, AnswerError> =>
  Predicate.hasProperty(given, "token")
    ? callBack(env, given)
    : Effect.flatMap(parseQuestionAnswer(given), (request) =>
        Effect.flatMap(openHolderOf(env, request), (journal) =>
          answerIn(journal, (view) => answerQuestion(view, { ...request, output: redacted(env, request.output) }))
        )
      )

export const send = (env: Environment, given: SendRequest): Effect.Effect<void, AnswerError> =>
  Effect.gen(function* () {
    const request = yield* parseSendRequest(given)
    const { maxTaskBytes } = env.limits
    if (Buffer.byteLength(request.text) > maxTaskBytes)
      return yield* new InvalidRequest({ message: `The message is larger than the limit of ${maxTaskBytes} bytes` })
    const text = redactText(env.redact, request.text)
    yield* appendCommand(env, request, (view) => Messages.send(view, { ...request, text }))
  })

/** A write is in flight. Its owner will record how it ends, and then end the run. */
export interface Cancelling {
  readonly status: "cancelling"
  readonly runId: string
}

export const cancel = (env: Environment, given: CancelRequest): Effect.Effect<RunOutcome | Cancelling, ReadError> =>
  Effect.gen(function* () {
    const request = yield* parseCancelRequest(given)
    const journal = yield* openJournal(alertingRoots(env), request)
    yield* cancelTree(journal, request, false)
    yield* tellParents(journal)
    return journal.outcome && isFinal(journal.state) ? journal.outcome : { status: "cancelling", runId: request.runId }
  })
