import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"

/**
 * For the whole of a producer's work. Unlike `Effect.mapInputContext` it does not put the old services back, which
 * would keep four frames on the fiber's stack for as long as the run lasts.
 */
export const withServicesForGood = <A, E, R>(
  change: (services: Context.Context<never>) => Context.Context<R>,
  work: Effect.Effect<A, E, R>
): Effect.Effect<A, E> =>
  Effect.flatMap(FiberRef.update(FiberRef.currentContext, change), () => work as Effect.Effect<A, E>)
