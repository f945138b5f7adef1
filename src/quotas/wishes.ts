import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { consult } from "../agent/consult.js"
import { demand } from "../contract/checks.js"
import { describeToolError } from "../contract/describe.js"
import { logFailure } from "../contract/logFailure.js"
import type { Verdict, Wish } from "../plan/types.js"
import { counterAt, idOf } from "./counters.js"
import type { Call, Rule, Take } from "./Quota.js"

const limitOf = ({ max, whenReached }: Omit<Wish, "used">): string => JSON.stringify([max, whenReached])

/** One for each counter, in sorted order. It throws on anything but takes. */
const wishesIn = (answer: unknown, now: number): Array<Omit<Wish, "used">> => {
  const wishes = new Map<string, Omit<Wish, "used">>()
  for (const take of [answer ?? []].flat() as Array<Take>) {
    demand(take?._tag === "Take", "it has to give Quota.take, a list of those, or nothing")
    const counter = counterAt(take.quota, take.key, now)
    const other = wishes.get(idOf(counter))
    const amount = take.amount + (other?.amount ?? 0)
    const wish = { ...counter, amount, whenReached: take.quota.whenReached }
    // Merged, an approval to pass the lower limit would pass the higher one too.
    demand(!other || limitOf(other) === limitOf(wish), `two different quotas are named ${counter.quota}`)
    demand(Number.isSafeInteger(amount), `the amounts for ${counter.quota} add up to too much`)
    wishes.set(idOf(counter), wish)
  }
  return [...wishes.values()].sort((a, b) => (a.quota < b.quota ? -1 : 1))
}

/** What a call would take. Where that cannot be worked out, it fails with a denial. */
export const wishesOf = <R>(
  rule: Rule<unknown, R>,
  call: Call<unknown>,
  timeout: number,
  now: () => number
): Effect.Effect<Array<Omit<Wish, "used">>, Verdict, R> =>
  Effect.catchAllCause(
    Effect.map(
      consult<unknown, R>(() => rule(call), timeout),
      (answer) => wishesIn(answer, now())
    ),
    (cause) => {
      const reason = `its quota could not be worked out: ${describeToolError(Cause.squash(cause))}`
      const denial: Verdict = { verdict: "deny", rule: `quota:${call.tool}`, reason }
      return Effect.zipRight(logFailure(`The quota for ${call.tool} failed`, cause), Effect.fail(denial))
    }
  )
