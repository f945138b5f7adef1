import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Journal } from "../journal/Journal.js"

const FIRST_PAUSE_MILLIS = 50
const LONGEST_PAUSE_MILLIS = 1_000

const isOutage = ({ _tag }: { readonly _tag: string }): boolean => _tag === "StoreError"

/** Makes a wait end when the owner's caller is interrupted. */
export type Restore = <A, E>(wait: Effect.Effect<A, E>) => Effect.Effect<A, E>

const persist = Effect.fnUntraced(function* <A, E extends { readonly _tag: string }>(
  journal: Journal,
  restore: Restore,
  attempt: () => Effect.Effect<A, E>
) {
  const { lease, writeGrace } = journal.env.limits
  let until = journal.now() + lease
  for (let pause = FIRST_PAUSE_MILLIS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MILLIS)) {
    const result = yield* Effect.either(attempt())
    if (Either.isRight(result) || !isOutage(result.left) || journal.now() >= until) return yield* result
    const sleep = Effect.sleep(Math.min(pause, until - journal.now()))
    yield* Effect.catchAllCause(restore(sleep), () => {
      until = Math.min(until, journal.now() + writeGrace)
      return sleep
    })
  }
})

/**
 * Tries the store again for as long as a lease lasts, so that a result in hand outlives a short outage. A caller that
 * is interrupted meanwhile waits no longer than it would for a write.
 */
export const patiently = <A, E extends { readonly _tag: string }>(
  journal: Journal,
  restore: Restore,
  attempt: (again: boolean) => Effect.Effect<A, E>
): Effect.Effect<A, E> => Effect.catchIf(attempt(false), isOutage, () => persist(journal, restore, () => attempt(true)))
