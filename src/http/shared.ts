import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as RcMap from "effect/RcMap"
import type * as Scope from "effect/Scope"

/** Callers who ask the same while it is under way share one answer. It is interrupted once the last of them has left. */
export const shared = <Key extends Record<string, string | number | boolean>, A, E>(
  work: (key: Key) => Effect.Effect<A, E>
): Effect.Effect<(key: Key) => Effect.Effect<A, E>, never, Scope.Scope> =>
  Effect.map(RcMap.make({ lookup: work }), (underWay) => (key) => Effect.scoped(RcMap.get(underWay, Data.struct(key))))
