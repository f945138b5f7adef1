import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Scope from "effect/Scope"

/**
 * Acquires something whose release is waited for only so long, and then goes on in the background. What waits for a
 * database that never answers ends once the store closes, which it cannot do while this is waited for.
 */
export const closingWithin = <A, E, R>(
  millis: number,
  acquire: Effect.Effect<A, E, R>
): Effect.Effect<A, E, Exclude<R, Scope.Scope> | Scope.Scope> =>
  Effect.acquireRelease(Scope.make(), (scope, exit) =>
    Effect.flatMap(Effect.forkDaemon(Scope.close(scope, exit)), (closing) =>
      Effect.timeoutOption(Effect.interruptible(Fiber.await(closing)), millis)
    )
  ).pipe(Effect.flatMap((scope) => Scope.extend(acquire, scope)))
