import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { asEffect, type Work } from "./definition.js"

export const NO_ANSWER = "it gave no answer in time"

/** Asks user code that may throw, hang or never yield to an interruption. */
export const consult = <A, R>(
  ask: () => A | Work<A, R>,
  timeout: Duration.DurationInput
): Effect.Effect<A, unknown, R> =>
  Effect.scoped(Effect.suspend(() => asEffect<A, R>(ask()))).pipe(
    Effect.disconnect,
    Effect.timeoutFail({ duration: timeout, onTimeout: () => NO_ANSWER })
  )
