import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schedule from "effect/Schedule"
import type { DeferredOutcome } from "../contract/ModelCandidate.js"
import { type ModelError, toModelFailure } from "../contract/ModelError.js"
import type { Link } from "../provider/make.js"
import type { Input, Suspend } from "../provider/Provider.js"
import { withOutputCap } from "../wire/settings.js"
import type { History } from "./History.js"
import type { Model, Single } from "./Model.js"
import { modelRequestOf } from "./modelRequest.js"
import { type Reply, readAnswer } from "./readAnswer.js"

export interface Conversation {
  readonly input: Input
  readonly link: Link
  readonly history: History
}

/** An answer that has arrived and is still to be recorded. */
export interface Answered<R> {
  readonly _tag: "Answered"
  readonly step: number
  readonly by: Single<R>
  readonly answer: Reply | DeferredOutcome
}

/** One call to one model. It is asked for first, and recorded if it fails. */
export const attemptOnce: <R>(
  model: Single<R>,
  conversation: Conversation,
  dropReasoning?: boolean
) => Effect.Effect<Answered<R> | Suspend, ModelError, R> = Effect.fnUntraced(function* <R>(
  model: Single<R>,
  { input, link, history }: Conversation,
  dropReasoning = false
) {
  const { settings, profile } = model
  const permit = yield* link.requestModel(modelRequestOf(model))
  if (permit._tag === "Suspend") return permit
  const { step, maxOutputTokens } = permit
  const call = {
    model: maxOutputTokens === undefined ? settings : withOutputCap(settings, maxOutputTokens),
    prompt: history.promptFor(profile.provider),
    tools: input.tools,
    sessionId: input.sessionKey,
    outputSchema: input.outputSchema,
    ...(dropReasoning && { dropReasoning })
  }
  // An adapter may keep its callback, but a late delta would be taken for part of the next response.
  let answering = true
  const returned = yield* Effect.either(
    model.call(call, (deltas) => {
      if (answering) link.deltas(deltas)
    })
  )
  answering = false
  const answer = Either.flatMap(returned, (value) => readAnswer(value, step))
  if (Either.isRight(answer)) return { _tag: "Answered", step, by: model, answer: answer.right } as const
  yield* link.emit({ kind: "model.failed", data: { step, error: toModelFailure(answer.left) } })
  return yield* answer.left
})

const retrying = <A, R>(
  once: Effect.Effect<A, ModelError, R>,
  schedule: Schedule.Schedule<unknown, ModelError, R>
): Effect.Effect<A, ModelError, R> =>
  Effect.catchAll(
    once,
    Effect.fnUntraced(function* (first) {
      const driver = yield* Schedule.driver(schedule)
      let error = first
      while (error.retryable) {
        const notBefore = (yield* Clock.currentTimeMillis) + (error.retryAfterMillis ?? 0)
        if (!(yield* Effect.isSuccess(driver.next(error)))) break
        const left = notBefore - (yield* Clock.currentTimeMillis)
        if (left > 0) yield* Effect.sleep(left)
        const result = yield* Effect.either(once)
        if (Either.isRight(result)) return result.right
        error = result.left
      }
      return yield* error
    })
  )

const refusesReasoning = ({ message }: ModelError): boolean => message.includes("bound to a different conversation")

/** Calls models as the tree says until one answers. It fails with the last error. */
export const attempt = <R>(
  model: Model<R>,
  conversation: Conversation
): Effect.Effect<Answered<R> | Suspend, ModelError, R> => {
  switch (model._tag) {
    case "Single":
      return Effect.catchIf(attemptOnce(model, conversation), refusesReasoning, () =>
        attemptOnce(model, conversation, true)
      )
    case "Retry":
      return retrying(attempt(model.model, conversation), model.schedule)
    case "Fallback":
      return Effect.catchIf(attempt(model.model, conversation), model.when, () => attempt(model.other, conversation))
  }
}
