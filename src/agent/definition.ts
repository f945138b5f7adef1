import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import { demand } from "../contract/checks.js"
import type { Json } from "../contract/Json.js"

/** A value that fits its schema, and its normal JSON form: defaults filled in, unknown keys gone. */
export interface Checked<A> {
  readonly value: A
  readonly json: Json
}

/** A field that was dropped in silence, such as `needsApproval`, would look as if it held. */
export const demandOnly = (fields: ReadonlyArray<string>, given: object): void => {
  for (const field of Object.keys(given))
    demand(fields.includes(field), `there is no option ${field}, only ${fields.join(", ")}`)
}

/** These are Effects too, but as a result they are data. */
const isData = (result: unknown): boolean =>
  Option.isOption(result) ||
  Either.isEither(result) ||
  Fiber.isFiber(result) ||
  (result instanceof Error && !Predicate.isTagged(result, "ToolRejected"))

const kindOfUnrunnable = (result: unknown): string | undefined => {
  if (typeof result === "function") return "a function"
  if (Predicate.hasProperty(result, "~effect/Effect")) return "a value of Effect 4, and this library runs Effect 3"
  const tag = Predicate.hasProperty(result, Symbol.toStringTag) ? result[Symbol.toStringTag] : undefined
  return tag === "Generator" || tag === "AsyncGenerator" ? "a generator, which needs Effect.gen around it" : undefined
}

/** Work that is handed back in place of a result must not count as done. */
const settled = (result: unknown): Effect.Effect<unknown, unknown, unknown> => {
  if (Effect.isEffect(result)) return isData(result) ? Effect.succeed(result) : Effect.flatMap(result, settled)
  if (Predicate.isPromiseLike(result)) {
    // As `Effect.tryPromise`, without the finalizer that it sets up even where there is nothing to cancel.
    return Effect.async<unknown, unknown, unknown>((resume) => {
      Promise.resolve(result)
        .then(settled)
        .then(resume, (error) => resume(Effect.fail(error)))
    })
  }
  const kind = kindOfUnrunnable(result)
  return kind ? Effect.fail(new Error(`what it returned was not run: it is ${kind}`)) : Effect.succeed(result)
}

/** An Effect or a Promise of `A`, or a Promise of such an Effect. */
export type Work<A, R, E = unknown> = Effect.Effect<A, E, R> | PromiseLike<Effect.Effect<A, E, R>> | PromiseLike<A>

/** What user code returned, as an Effect. */
export const asEffect = <A, R>(result: Work<A, R> | A): Effect.Effect<A, unknown, R> =>
  (Effect.isEffect(result) ? Effect.flatMap(result, settled) : settled(result)) as Effect.Effect<A, unknown, R>
