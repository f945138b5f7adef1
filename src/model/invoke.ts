import * as Cause from "effect/Cause"
import * as Chunk from "effect/Chunk"
import type * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Runtime from "effect/Runtime"
import * as Stream from "effect/Stream"
import { logFailure } from "../contract/logFailure.js"
import type { Delta } from "../contract/Message.js"
import type { ModelAdapter, ModelCall } from "../contract/ModelAdapter.js"
import { ModelError } from "../contract/ModelError.js"
import { AnswerSize } from "../wire/AnswerSize.js"
import { type CallLimits, handovers } from "../wire/callLimits.js"
import { classifyFailure, modelError } from "../wire/errors.js"
import { DEFAULT_IDLE_MILLIS, fellSilent } from "../wire/silence.js"

export type OnDeltas = (deltas: ReadonlyArray<Delta>) => void

/** Takes the length of what the stream has just added to its answer. It throws once the answer is too large. */
export type KeepAlive = (length?: number) => void

/** The journal holds no stack, so an exception goes to the log, unless it only carries a server's refusal. */
const failWith = (thrown: unknown): Effect.Effect<never, ModelError> => {
  const error = classifyFailure(thrown, { secrets: [] })
  if (error.cause === undefined || error.status !== undefined) return Effect.fail(error)
  return Effect.andThen(logFailure("A model call threw", Cause.fail(error.cause)), Effect.fail(error))
}

interface IdleWatch {
  readonly heard: () => void
  readonly stop: () => void
}

/** It starts at the first sign of life, since a call that is not streamed gives none until it ends. */
const idleWatch = (clock: Clock.Clock, millis: number, onSilence: (error: ModelError) => void): IdleWatch => {
  let heardAt = 0
  let stopped = false
  let cancel: (() => void) | undefined
  const wait = (): Effect.Effect<void> => {
    const left = heardAt + millis - clock.unsafeCurrentTimeMillis()
    if (left > 0) return Effect.flatMap(clock.sleep(Duration.millis(left)), wait)
    return Effect.sync(() => onSilence(fellSilent(millis)))
  }
  return {
    heard: () => {
      if (stopped) return
      heardAt = clock.unsafeCurrentTimeMillis()
      cancel ??= Runtime.runCallback(Runtime.defaultRuntime)(wait())
    },
    stop: () => {
      stopped = true
      cancel?.()
    }
  }
}

export const callAdapter = (
  adapter: ModelAdapter,
  call: ModelCall,
  onDeltas: OnDeltas,
  limits: CallLimits = {}
): Effect.Effect<unknown, ModelError> =>
  Effect.clockWith((clock) =>
    Effect.async<unknown, ModelError>((resume) => {
      const controller = new AbortController()
      const { signal } = controller
      const watch = idleWatch(clock, limits.idleMillis ?? DEFAULT_IDLE_MILLIS, (error) => {
        controller.abort(error)
        resume(Effect.fail(error))
      })
      handovers.set(signal, { endWatch: watch.stop, ...limits })
      const settle = (result: Effect.Effect<unknown, ModelError>): void => {
        watch.stop()
        resume(result)
      }
      const take: OnDeltas = (deltas) => {
        watch.heard()
        onDeltas(deltas)
      }
      const answer = async () => adapter(call, { signal, onDeltas: take })
      answer().then(
        (value) => settle(Effect.succeed(value)),
        (thrown) => settle(Effect.suspend(() => failWith(thrown)))
      )
      return Effect.sync(() => {
        watch.stop()
        controller.abort()
      })
    })
  )

const isDelta = (item: unknown): item is Delta =>
  Predicate.hasProperty(item, "kind") && (item.kind === "text.delta" || item.kind === "reasoning.delta")

const noAnswer = (): ModelError => modelError("truncated", "The model's stream ended without an answer")

const severalAnswers = (): ModelError =>
  new ModelError({ reason: "invalid_response", message: "The model's stream held several answers", retryable: false })

export const callStream = <R>(
  stream: (call: ModelCall, keepAlive: KeepAlive) => Stream.Stream<unknown, unknown, R>,
  call: ModelCall,
  onDeltas: OnDeltas,
  { idleMillis = DEFAULT_IDLE_MILLIS, maxEventBytes }: CallLimits = {}
): Effect.Effect<unknown, ModelError, R> =>
  Effect.clockWith((clock) => {
    let answer: Option.Option<unknown> = Option.none()
    const size = new AnswerSize(maxEventBytes)
    let cutShort: ModelError | undefined
    let reader: Fiber.RuntimeFiber<unknown, unknown> | undefined
    const end = (error: ModelError): void => {
      cutShort = error
      reader?.unsafeInterruptAsFork(FiberId.none)
    }
    const watch = idleWatch(clock, idleMillis, end)
    size.share(end)
    const take = (chunk: Chunk.Chunk<unknown>): void => {
      const deltas: Array<Delta> = []
      for (const item of Chunk.toReadonlyArray(chunk)) {
        if (isDelta(item)) deltas.push(item)
        else if (Option.isNone(answer)) answer = Option.some(item)
        else throw severalAnswers()
      }
      // A stream that gives everything at once needs no timer.
      if (deltas.length > 0 && Option.isNone(answer)) watch.heard()
      onDeltas(deltas)
    }
    const keepAlive: KeepAlive = (length) => {
      watch.heard()
      size.keep(typeof length === "number" ? length : 0)
    }
    const read = Effect.suspend(() =>
      Stream.runForEachChunk(stream(call, keepAlive), (chunk) => Effect.sync(() => take(chunk)))
    )
    return Effect.fork(read).pipe(
      Effect.flatMap((fiber) => {
        reader = fiber
        return Effect.onInterrupt(Fiber.await(fiber), () => Fiber.interrupt(fiber))
      }),
      Effect.ensuring(Effect.sync(watch.stop)),
      Effect.ensuring(Effect.sync(() => size.release())),
      Effect.flatMap((exit) => {
        if (exit._tag === "Success") return Effect.mapError(answer, noAnswer)
        if (cutShort !== undefined) return Effect.fail(cutShort)
        return Cause.isInterruptedOnly(exit.cause) ? Effect.interrupt : failWith(Cause.squash(exit.cause))
      })
    )
  })
