import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as HashSet from "effect/HashSet"
import * as Logger from "effect/Logger"

type Redact = (text: string) => string

/** The redaction of the harness that a fiber works for, if it has any. */
export const currentRedaction: FiberRef.FiberRef<Redact | undefined> = FiberRef.unsafeMake<Redact | undefined>(
  undefined
)

/** Any field of an error may hold what must not be logged, so under redaction the loggers get only its text. */
const asText = (cause: Cause.Cause<unknown>, redact: Redact): Cause.Cause<unknown> => {
  const stack = redact(Cause.pretty(cause, { renderErrorCause: true }))
  const [, name = "Error", message] = /^(?:(\w+): )?(.*)/.exec(stack) ?? []
  return Cause.fail(Object.assign(new Error(message), { name, stack }))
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
