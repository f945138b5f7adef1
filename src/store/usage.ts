import type { Amounts, Append, UsageCounter } from "./RunStore.js"

export const noAmounts: Amounts = {
  calls: 0,
  inputTokens: 0,
  cachedInputTokens: 0,
  cacheWriteTokens: 0,
  outputTokens: 0,
  reasoningTokens: 0,
  costUsd: 0,
  unpricedCalls: 0,
  unpricedTokens: 0
}

export const amountNames = Object.keys(noAmounts) as ReadonlyArray<keyof Amounts>

/** The first, with the second's amounts added. */
export const plus = <A extends Amounts>(total: A, more: Amounts): A => {
  const sum: Record<keyof Amounts, number> = { ...total }
  for (const name of amountNames) sum[name] += more[name]
  return sum as A
}

/** Each way of grouping has counters of its own, so that a report by day does not grow with the number of actors. */
export const usageCountersOf = ({ row, spending = [] }: Pick<Append, "row" | "spending">): Array<UsageCounter> =>
  spending.flatMap((calls) => [
    { tenantId: row.tenantId, by: "actor", key: row.actorId, ...calls },
    { tenantId: row.tenantId, by: "agent", key: calls.agent, ...calls },
    { tenantId: row.tenantId, by: "model", key: calls.model, ...calls }
  ])

export const usageKey = ({ tenantId, by, day, key }: UsageCounter): string => `${tenantId}\0${by}\0${day}\0${key}`

/** Adds what an append spent to totals that are kept by `usageKey`. */
export const addUsageOf = (append: Append, totals: Map<string, UsageCounter>): void => {
  for (const more of usageCountersOf(append)) {
    const name = usageKey(more)
    const { tenantId, by, day, key } = more
    totals.set(name, plus(totals.get(name) ?? { tenantId, by, day, key, ...noAmounts }, more))
  }
}
