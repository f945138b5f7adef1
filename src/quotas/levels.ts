import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { consult } from "../agent/consult.js"
import type * as Policy from "../agent/Policy.js"
import { demand } from "../contract/checks.js"
import { describeToolError } from "../contract/describe.js"
import { logFailure } from "../contract/logFailure.js"
import type { Journal } from "../harness/journal/Journal.js"
import type { Ruling, Wish } from "../plan/types.js"
import type { Counter, Level } from "./contract.js"
import { counterAt, idOf } from "./counters.js"
import { holdOf } from "./fold.js"
import type { Rule, Take } from "./Quota.js"

/** As they will stand once what is staged is stored. It is only a forecast: the append is what holds a quota. */
const levelsOf = <C extends Counter>(journal: Journal, counters: ReadonlyArray<C>): Effect.Effect<Array<C & Level>> =>
  Effect.suspend(() => {
    const { env, key } = journal
    const stored = env.store.counters({ tenantId: key.tenantId, counters: counters.map(idOf), now: journal.now() })
    return Effect.map(
      Effect.orElseSucceed(stored, () => []),
      (levels) =>
        counters.map((counter, index) => {
          const id = idOf(counter)
          const { used = 0, held = 0 } = levels[index] ?? {}
          const staged = journal.stagedCounts.reduce((sum, count) => sum + (count.counter === id ? count.amount : 0), 0)
          const released = holdOf(journal.committedState, id) - holdOf(journal.state, id)
          return { ...counter, used: used + staged, held: Math.max(held - released, 0) }
        })
    )
  })

/** One for each counter, in sorted order. It throws on anything but takes. */
const wishesIn = (answer: unknown, now: number): Array<Omit<Wish, "used">> => {
  const wishes = new Map<string, Omit<Wish, "used">>()
  for (const take of [answer ?? []].flat() as Array<Take>) {
    demand(take?._tag === "Take", "it has to give Quota.take, a list of those, or nothing")
    const counter = counterAt(take.quota, take.key, now)
    const other = wishes.get(idOf(counter))
    const amount = take.amount + (other?.amount ?? 0)
    const max = Math.min(counter.max, other?.max ?? counter.max)
    wishes.set(idOf(counter), { ...counter, max, amount, whenReached: take.quota.whenReached })
  }
  return [...wishes.values()].sort((a, b) => (a.quota < b.quota ? -1 : 1))
}

/** A ruling, with what the call would take. It fails closed. */
export const withWishes = <R>(
  journal: Journal,
  rule: Rule<unknown, R>,
  call: Policy.Call<unknown>,
  ruling: Ruling
): Effect.Effect<Ruling, never, R> => {
  if (ruling.verdict.verdict === "deny") return Effect.succeed(ruling)
  return consult<unknown, R>(() => rule(call), journal.env.limits.ruleTimeout).pipe(
    Effect.map((answer) => wishesIn(answer, journal.now())),
    Effect.matchCauseEffect({
      onSuccess: (wishes) =>
        wishes.length === 0
          ? Effect.succeed(ruling)
          : Effect.map(levelsOf(journal, wishes), (wishes) => ({ ...ruling, wishes })),
      onFailure: (cause) => {
        const reason = `its quota could not be worked out: ${describeToolError(Cause.squash(cause))}`
        const denied: Ruling = { ...ruling, verdict: { verdict: "deny", rule: `quota:${call.tool}`, reason } }
        return Effect.as(logFailure(`The quota for ${call.tool} failed`, cause), denied)
      }
    })
  )
}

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
