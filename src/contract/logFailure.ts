import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as HashSet from "effect/HashSet"
import * as Logger from "effect/Logger"

/** The redaction of the harness that a fiber works for, if it has any. */
export const currentRedaction: FiberRef.FiberRef<((text: string) => string) | undefined> = FiberRef.unsafeMake<
  ((text: string) => string) | undefined
>(undefined)

/** Any field of an error may hold what must not be logged, so under redaction the loggers get only its text. */
const asText = (cause: Cause.Cause<unknown>, redact: (text: string) => string): Cause.Cause<unknown> => {
  const stack = redact(Cause.pretty(cause, { renderErrorCause: true }))
  return Cause.fail(Object.assign(new Error(stack.split("\n", 1)[0]), { stack }))
}

/** Gives a whole Cause to the application's loggers. It may quote a secret, so it is kept off the current span. */
export const logFailure = (message: string, cause: Cause.Cause<unknown>): Effect.Effect<void> =>
  FiberRef.getWith(currentRedaction, (redact) =>
    Effect.locallyWith(
      Effect.logWarning(message, redact ? asText(cause, redact) : cause),
      FiberRef.currentLoggers,
      HashSet.remove(Logger.tracerLogger)
    )
  )
