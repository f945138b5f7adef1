import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { requestParser } from "../../contract/checks.js"
import { InvalidRequest } from "../../contract/errors.js"
import { END_OF_9999, type UsageReport, UsageRequest } from "../../contract/Queries.js"
import type { StoreError } from "../../contract/StoreError.js"
import type { Amounts } from "../../store/RunStore.js"
import { noAmounts, plus } from "../../store/usage.js"
import type { Environment } from "../Environment.js"
import { searchFor } from "./search.js"

const DAY = 86_400_000

const parseUsageRequest = requestParser(UsageRequest)

const notMidnight = (name: string, time: number): InvalidRequest =>
  new InvalidRequest({
    message: `Usage is kept by days in UTC, and ${name} is ${new Date(time).toISOString()}. Give a day such as "${dayOf(time)}"`
  })

const dayOf = (time: number): string => new Date(time).toISOString().slice(0, 10)

const withTotal = <A extends Amounts>(amounts: A): A & { readonly totalTokens: number } => ({
  ...amounts,
  totalTokens: amounts.inputTokens + amounts.outputTokens
})

export const usage: (env: Environment, given: UsageRequest) => Effect.Effect<UsageReport, InvalidRequest | StoreError> =
  Effect.fnUntraced(function* (env, given) {
    const { tenantId, by = "day", ...period } = yield* parseUsageRequest(given)
    const { from, to } = yield* searchFor(period)
    const now = yield* Clock.currentTimeMillis
    // Rounding any other time would count a day in two periods, or in none.
    if (from !== undefined && from % DAY !== 0) return yield* notMidnight("from", from)
    const end = to === undefined ? Number.POSITIVE_INFINITY : Math.ceil(to / DAY) * DAY
    if (to !== undefined && end - to > 1_000 && end <= now) return yield* notMidnight("to", to)
    const groups = yield* env.store.usage({
      tenantId,
      by,
      from: from === undefined ? undefined : dayOf(from),
      to: end < END_OF_9999 ? dayOf(end) : undefined
    })
    return { by, groups: groups.map(withTotal), total: withTotal(groups.reduce(plus, noAmounts)) }
  })
