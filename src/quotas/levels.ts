import * as Effect from "effect/Effect"
import type { StoreError } from "../contract/StoreError.js"
import type { Journal } from "../harness/journal/Journal.js"
import type { Ruling } from "../plan/types.js"
import type { Counter, Level } from "./contract.js"
import { counterAt, idOf } from "./counters.js"
import { holdOf } from "./fold.js"
import type { Call, Rule } from "./Quota.js"
import { wishesOf } from "./wishes.js"

/** With no forecast the append is tried all the same. Where it is refused, this pause keeps the run from spinning. */
const withoutForecast = (error: StoreError): Effect.Effect<Array<never>> =>
  Effect.logWarning(`Could not read the quotas: ${error.message}`).pipe(
    Effect.zipRight(Effect.sleep("1 second")),
    Effect.as([])
  )

/** As they will stand once what is staged is stored. It is only a forecast: the append is what holds a quota. */
const levelsOf = <C extends Counter>(journal: Journal, counters: ReadonlyArray<C>): Effect.Effect<Array<C & Level>> =>
  Effect.suspend(() => {
    const { env, key } = journal
    const stored = env.store.counters({ tenantId: key.tenantId, counters: counters.map(idOf), now: journal.now() })
    return Effect.map(Effect.catchAll(stored, withoutForecast), (levels) =>
      counters.map((counter, index) => {
        const id = idOf(counter)
        const { used = 0, held = 0 } = levels[index] ?? {}
        const staged = journal.stagedCounts.reduce((sum, count) => sum + (count.counter === id ? count.amount : 0), 0)
        const released = holdOf(journal.committedState, id) - holdOf(journal.state, id)
        return { ...counter, used: used + staged, held: Math.max(held - released, 0) }
      })
    )
  })

/** A ruling, with what the call would take. */
export const withWishes = <R>(
  journal: Journal,
  rule: Rule<unknown, R>,
  call: Call<unknown>,
  ruling: Ruling
): Effect.Effect<Ruling, never, R> =>
  ruling.verdict.verdict === "deny"
    ? Effect.succeed(ruling)
    : Effect.matchEffect(
        wishesOf(rule, call, journal.env.limits.ruleTimeout, () => journal.now()),
        {
          onFailure: (verdict) => Effect.succeed({ ...ruling, verdict }),
          onSuccess: (wishes) =>
            wishes.length === 0
              ? Effect.succeed(ruling)
              : Effect.map(levelsOf(journal, wishes), (wishes) => ({ ...ruling, wishes }))
        }
      )

/** The levels of the quotas on model cost, once it is this run's turn and a counter has `room`, or never will have. */
export const modelLevels = (
  journal: Journal,
  until: { readonly level: Level; readonly room: number } | undefined
): Effect.Effect<Array<Level>> => {
  const { env, key, state } = journal
  const read = Effect.suspend(() =>
    levelsOf(
      journal,
      env.quotas.map((quota) =>
        counterAt(quota, quota.by === "actor" ? state.started.request.actorId : "", journal.now())
      )
    )
  )
  if (until === undefined) return read
  const counter = idOf(until.level)
  const isFull = (level: Level): boolean =>
    idOf(level) === counter && level.held > 0 && level.used + level.held + until.room > level.max
  return env.quotaLines.waitUntil(key.tenantId, counter, read, (levels) => !levels.some(isFull))
}
