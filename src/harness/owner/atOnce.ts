import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"

/** The answer of an Effect that has nothing left to do. */
export const answerOf = <A, E, R>(effect: Effect.Effect<A, E, R>): Either.Either<A, E> | undefined => {
  if (Either.isEither(effect)) return effect as Either.Either<A, E>
  return Exit.isExit(effect) && Exit.isSuccess(effect) ? Either.right(effect.value as A) : undefined
}

/** As `Effect.matchEffect`, but it answers at once where it can, so that no fiber is needed. */
export const andThen = <A, B, R, R2>(
  first: Effect.Effect<A, string, R>,
  onSuccess: (value: A) => Effect.Effect<B, string, R2>,
  onFailure: (fault: string) => Effect.Effect<never, string> = Effect.fail
): Effect.Effect<B, string, R | R2> => {
  const known = answerOf(first)
  return known
    ? Either.match(known, { onLeft: onFailure, onRight: onSuccess })
    : Effect.matchEffect(first, { onFailure, onSuccess })
}
