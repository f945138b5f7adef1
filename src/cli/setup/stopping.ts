import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import { Host } from "../Host.js"

/** Runs `work` in a Scope of its own. Once interrupted it has `limit` to clean up, and is then left behind. */
export const stoppingWithin = <A, E, R>(
  limit: Duration.Duration,
  work: Effect.Effect<A, E, R>
): Effect.Effect<A, E, Exclude<R, Scope.Scope> | Host> =>
  Effect.acquireUseRelease(
    Effect.forkDaemon(Effect.interruptible(Effect.scoped(work))),
    Fiber.join,
    Effect.fnUntraced(function* (fiber) {
      const stopped = yield* Effect.timeoutOption(Effect.interruptible(Fiber.interrupt(fiber)), limit)
      if (Option.isSome(stopped)) return
      const { err } = yield* Host
      err.line(`Not everything had closed after ${Duration.format(limit)}. The next server takes up what is left.`)
    })
  )
