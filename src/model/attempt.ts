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
import type { OnDeltas } from "./invoke.js"
import type { Model, Single } from "./Model.js"
import { modelRequestOf } from "./modelRequest.js"
import { type Reply, readAnswer } from "./readAnswer.js"
import type { SharedWaits } from "./SharedWaits.js"

export interface Conversation<R> {
  readonly input: Input
  readonly link: Link
  readonly history: History
  readonly waits: SharedWaits<R>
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
  conversation: Conversation<R>,
  dropReasoning?: boolean
) => Effect.Effect<Answered<R> | Suspend, ModelError, R> = Effect.fnUntraced(function* <R>(
  model: Single<R>,
  { input, link, history, waits }: Conversation<R>,
  dropReasoning = false
) {
  const { settings, profile } = model
  if (!waits.isEmpty) yield* waits.turn(model)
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
  const onDeltas: OnDeltas = (deltas) => {
    if (answering) link.deltas(deltas)
  }
  const returned = yield* Effect.either(model.call(call, onDeltas, { maxEventBytes: input.maxEventBytes }))
  answering = false
  const answer = Either.flatMap(returned, (value) => readAnswer(value, step))
  if (Either.isRight(answer)) return { _tag: "Answered", step, by: model, answer: answer.right } as const
  waits.note(model, answer.left, yield* Clock.currentTimeMillis)
  yield* link.emit({ kind: "model.failed", data: { step, error: toModelFailure(answer.left) } })
  return yield* answer.left
})

const retry = Effect.fnUntraced(function* <A, R>(
  once: Effect.Effect<A, ModelError, R>,
  schedule: Schedule.Schedule<unknown, ModelError, R>,
  first: ModelError
) {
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

/** Claude's refusal of thinking whose prompt has changed. It earns one more attempt, with no earlier reasoning. */
const refusesReasoning = ({ message }: ModelError): boolean => message.includes("bound to a different conversation")

/** Calls models as the tree says until one answers. It fails with the last error. */
export const attempt = <R>(
  model: Model<R>,
  conversation: Conversation<R>
): Effect.Effect<Answered<R> | Suspend, ModelError, R> => {
  const { waits } = conversation
  // A refusal that is known already needs no call.
  const unless = <A>(refusal: (now: number) => ModelError | undefined, call: Effect.Effect<A, ModelError, R>) =>
    Effect.suspend(() =>
      waits.isEmpty ? call : Effect.flatMap(Clock.currentTimeMillis, (now) => refusal(now) ?? call)
    )
  switch (model._tag) {
    case "Single": {
      const once = unless((now) => waits.tooLong(model, now), attemptOnce(model, conversation))
      return Effect.catchIf(once, refusesReasoning, () => attemptOnce(model, conversation, true))
    }
    case "Retry": {
      const once = attempt(model.model, conversation)
      return Effect.catchAll(once, (error) => retry(once, model.schedule, error))
    }
    case "Fallback": {
      const { other, when } = model
      const passedOver = (now: number): ModelError | undefined => {
        const refusal = waits.behind(model.model, other, now)
        return refusal && when(refusal) ? refusal : undefined
      }
      const first = unless(passedOver, attempt(model.model, conversation))
      return Effect.catchIf(first, when, () => attempt(other, conversation))
    }
  }
}
