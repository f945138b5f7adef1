import * as Effect from "effect/Effect"
import { getOrSet } from "../getOrSet.js"
import { hasLiveLease } from "../lease.js"
import { firstOpenMonth, isOfMonthBefore } from "../pastCounters.js"
import type { Append, Counters, UsageGroup, UsageQuery } from "../RunStore.js"
import { addUsageOf, noAmounts, plus } from "../usage.js"
import { type Counter, compareText, type Run, type Tables, type Tenant } from "./Tables.js"

export const counterOf = ({ counters }: Tenant, name: string): Counter =>
  getOrSet(counters, name, () => ({ used: 0, holds: new Map() }))

const heldOn = (counter: Counter | undefined, now: number, except?: Run): number =>
  [...(counter?.holds ?? [])].reduce(
    (held, [run, amount]) => (run !== except && hasLiveLease(run.row, now) ? held + amount : held),
    0
  )

export const isOverQuota = (tables: Tables, { row, tallies }: Append): boolean =>
  tallies?.some(({ counter: name, amount, hold, max }) => {
    if (max === undefined) return false
    const run = tables.find(row)
    const counter = tables.tenants.get(row.tenantId)?.counters.get(name)
    const own = hasLiveLease(row, row.updatedAt) ? (hold ?? (run && counter?.holds.get(run)) ?? 0) : 0
    return (counter?.used ?? 0) + heldOn(counter, row.updatedAt, run) > max - amount - own
  }) ?? false

export const count = (tenant: Tenant, run: Run, append: Append): void => {
  for (const { counter: name, amount, hold } of append.tallies ?? []) {
    const counter = counterOf(tenant, name)
    counter.used += amount
    if (hold === 0) counter.holds.delete(run)
    else if (hold !== undefined) counter.holds.set(run, hold)
  }
  addUsageOf(append, tenant.usage)
}

export const dropHolds = ({ counters }: Tenant, runs: ReadonlySet<Run>): void => {
  for (const { holds } of counters.values()) for (const run of holds.keys()) if (runs.has(run)) holds.delete(run)
}

export const dropCounters = ({ counters }: Tenant, endedBy: number): void => {
  const month = firstOpenMonth(endedBy)
  for (const [name, counter] of counters) {
    if (!isOfMonthBefore(name, month)) continue
    if (counter.holds.size === 0) counters.delete(name)
    else counter.used = 0
  }
}

export const forgetUsage = ({ usage }: Tenant, actorId: string | undefined): void => {
  for (const [name, { by, key }] of usage)
    if (actorId === undefined || (by === "actor" && key === actorId)) usage.delete(name)
}

const usageIn = (tenant: Tenant | undefined, { by, from = "", to }: UsageQuery): Array<UsageGroup> => {
  const groups = new Map<string, UsageGroup>()
  for (const counter of tenant?.usage.values() ?? []) {
    if (counter.by !== (by === "day" ? "agent" : by) || counter.day < from || (to !== undefined && counter.day >= to))
      continue
    const key = by === "day" ? counter.day : counter.key
    groups.set(key, plus(groups.get(key) ?? { key, ...noAmounts }, counter))
  }
  return [...groups.values()].sort((a, b) => compareText(a.key, b.key))
}

export const makeCounters = ({ tenants }: Tables): Counters => ({
  counters: ({ tenantId, counters, now }) =>
    Effect.sync(() =>
      counters.map((name) => {
        const counter = tenants.get(tenantId)?.counters.get(name)
        return { used: counter?.used ?? 0, held: heldOn(counter, now) }
      })
    ),
  usage: (query) => Effect.sync(() => usageIn(tenants.get(query.tenantId), query))
})
