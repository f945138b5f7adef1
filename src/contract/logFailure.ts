import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as HashSet from "effect/HashSet"
import * as Logger from "effect/Logger"

/** Gives a whole Cause to the application's loggers. It may quote a secret, so it is kept off the current span. */
export const logFailure = (message: string, cause: Cause.Cause<unknown>): Effect.Effect<void> =>
  Effect.locallyWith(Effect.logWarning(message, cause), FiberRef.currentLoggers, HashSet.remove(Logger.tracerLogger))
