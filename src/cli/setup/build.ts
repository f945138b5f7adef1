import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { Host } from "../Host.js"

/** Builds a Layer for the rest of the command. An app's `store`, `services` and `authenticator` share what they can. */
export const build = <A, E>(layer: Layer.Layer<A, E>): Effect.Effect<Context.Context<A>, E, Host | Scope.Scope> =>
  Effect.flatMap(Effect.all([Host, Effect.scope]), ([{ memoMap }, scope]) =>
    Layer.buildWithMemoMap(layer, memoMap, scope)
  )
