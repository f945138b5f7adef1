import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { isFinalStatus, type RunKey } from "../contract/Identity.js"
import { makeBus } from "./bus.js"
import { idDigest } from "./idDigest.js"
import { count, dropCounters, dropHolds, forgetUsage, isOverQuota, makeCounters } from "./memory/counters.js"
import { makeOutbox } from "./memory/outbox.js"
import { makeSlots } from "./memory/slots.js"
import { compareText, type Run, snapshot, Tables } from "./memory/Tables.js"
import { makeUpkeep } from "./memory/upkeep.js"
import type {
  Append,
  AppendResult,
  ListQuery,
  Postponement,
  Removal,
  Removed,
  RunRow,
  Search,
  Service
} from "./RunStore.js"
import { RunStore } from "./RunStore.js"
import { sessionActorOf, sessionKey } from "./sessionKey.js"
import { makeWatchers } from "./watchers.js"

type Position = NonNullable<ListQuery["after"]>

const newestFirst = (a: Position, b: Position): number => b.createdAt - a.createdAt || compareText(b.runId, a.runId)

type DuePosition = Pick<RunRow, "dueAt" | "setback" | "tenantId" | "runId">

const timeOf = ({ setback, dueAt }: DuePosition): number => setback?.retryAt ?? dueAt ?? Number.NaN

const earliestFirst = (a: DuePosition, b: DuePosition): number =>
  timeOf(a) - timeOf(b) || compareText(a.tenantId, b.tenantId) || compareText(a.runId, b.runId)

const isFound = ({ row, labels }: Run, search: Search): boolean =>
  (search.agent === undefined || row.agent === search.agent) &&
  (search.from === undefined || row.createdAt >= search.from) &&
  (search.to === undefined || row.createdAt < search.to) &&
  (search.labels?.every((label) => labels.includes(label)) ?? true)

const isListed = (row: RunRow, query: ListQuery): boolean =>
  row.rootId === (query.rootId ?? null) &&
  (query.status === undefined || row.status === query.status) &&
  (query.sessionId === undefined || row.sessionId === query.sessionId) &&
  (query.actorId === undefined || row.actorId === query.actorId) &&
  (query.pending !== true || row.pending > 0 || typeof row.setback?.stalled === "string") &&
  (query.after === undefined || newestFirst(query.after, row) < 0)

const isSelected = (row: RunRow, removal: Removal): boolean =>
  row.rootId === null &&
  (removal.requestedBy === undefined || row.actorId === removal.requestedBy) &&
  (removal.sessionId === undefined || row.sessionId === removal.sessionId) &&
  (removal.updatedBefore === undefined || row.updatedAt < removal.updatedBefore) &&
  (removal.actorId === undefined || sessionActorOf(row) === removal.actorId)

const isSettled = ({ status, pending }: RunRow): boolean => isFinalStatus(status) && pending === 0

const make = (): Service => {
  const tables = new Tables()
  const { tenants } = tables
  const outbox = makeOutbox(tables)
  const watchers = makeWatchers()

  const find = (key: RunKey) => tables.find(key)

  const isDeleted = ({ tenantId, runId, rootId }: RunRow): boolean => {
    const usedIds = tenants.get(tenantId)?.usedIds
    if (usedIds?.size && usedIds.has(idDigest({ tenantId, runId }))) return true
    return rootId !== null && find({ tenantId, runId: rootId }) === undefined
  }

  const append = (change: Append): AppendResult => {
    const { row, expected, labels = [] } = change
    const existing = find(row)
    const follows = existing?.row.length === expected && existing.row.createdAt === row.createdAt
    if (expected === 0 ? existing !== undefined : !follows) return "conflict"
    if (expected === 0 && isDeleted(row)) return "deleted"
    if (isOverQuota(tables, change)) return "over_quota"
    if (tables.isSessionBusy(row)) return "session_busy"

    const run = existing ?? tables.create(row, labels)
    tables.advance(run, change)
    count(tables.tenant(row.tenantId), run, change)
    outbox.queue(run, change)
    watchers.notify(row, row.length)
    return "appended"
  }

  const remove = (removal: Removal): Removed => {
    const tenant = tenants.get(removal.tenantId)
    if (tenant === undefined) return { removed: 0, spared: 0 }
    const treeOf = (root: Run) => [root, ...(tenant.descendants.get(root.row.runId) ?? [])]
    const isAwaited = (root: Run) =>
      removal.updatedBefore !== undefined && treeOf(root).some((run) => outbox.deliveriesOf(run).length > 0)
    const candidates = removal.runId === undefined ? [...tenant.runs.values()] : [tenant.runs.get(removal.runId)]
    const selected = candidates
      .filter((run) => run !== undefined)
      .filter((run) => isFound(run, removal) && isSelected(run.row, removal))
    const roots = selected.filter((run) => (removal.includeOpen === true || isSettled(run.row)) && !isAwaited(run))
    const removed = new Set(roots.flatMap(treeOf))
    for (const run of removed) {
      tables.delete(run)
      outbox.drop(run)
      tenant.usedIds.add(idDigest(run.row))
    }
    dropHolds(tenant, removed)
    if (removal.freeIds === true) tenant.usedIds.clear()
    if (removal.countersEndedBy !== undefined) dropCounters(tenant, removal.countersEndedBy)
    if (removal.forgetUsage === true) forgetUsage(tenant, removal.requestedBy)
    const { runs, usedIds, counters, usage } = tenant
    if (runs.size + usedIds.size + counters.size + usage.size === 0) tenants.delete(removal.tenantId)
    for (const run of removed) watchers.notify(run.row, 0)
    return { removed: roots.length, spared: selected.length - roots.length }
  }

  const postpone = ({ row: { tenantId, runId, ...seen }, setback }: Postponement): Array<RunKey> => {
    const run = find({ tenantId, runId })
    if (run?.row.length !== seen.length || run.row.setback?.retryAt !== seen.setback?.retryAt) return []
    run.row = { ...run.row, setback }
    return [{ tenantId, runId }]
  }

  const queue = ({ tenantId, agents, limit }: Parameters<Service["queue"]>[0]): Array<string> => {
    const first: Array<string> = []
    for (const { row } of tenants.get(tenantId)?.queued ?? []) {
      if (first.length >= limit) break
      if (row.setback === null && agents.includes(row.agent)) first.push(row.runId)
    }
    return first
  }

  const queueLengths = (only: string | undefined): Map<string, number> =>
    new Map(
      (only === undefined ? [...tenants.keys()] : [only])
        .map((tenantId) => [tenantId, tenants.get(tenantId)?.queued.size ?? 0] as const)
        .filter(([, length]) => length > 0)
    )

  return {
    check: Effect.void,
    append: (change) => Effect.sync(() => append(change)),
    load: (key, from) =>
      Effect.sync(() => {
        const run = find(key)
        return run && snapshot(run, from)
      }),
    loadSession: ({ tenantId, sessionId, actorId, before, limit }) =>
      Effect.sync(() => {
        const runs = tenants.get(tenantId)?.sessions.get(sessionKey(sessionId, actorId))?.runs ?? []
        const position = runs.findLastIndex((run) => run.row.runId === before)
        const end = position === -1 ? runs.length : position
        return runs.slice(Math.max(0, end - limit), end).map((run) => snapshot(run))
      }),
    placeInSession: (key) => Effect.sync(() => tables.placeInSession(key)),
    list: (query) =>
      Effect.sync(() =>
        [...(tenants.get(query.tenantId)?.runs.values() ?? [])]
          .filter((run) => isFound(run, query) && isListed(run.row, query))
          .map(({ row }) => row)
          .sort(newestFirst)
          .slice(0, query.limit)
      ),
    renewLease: (key, owner, until) =>
      Effect.sync(() => {
        const run = find(key)
        if (run?.row.owner !== owner) return false
        run.row = { ...run.row, dueAt: until, setback: null }
        return true
      }),
    watch: watchers.watch,
    due: ({ now, limit, agents, after }) =>
      Effect.sync(() =>
        tables
          .all()
          .map(({ row }) => row)
          .filter((row) => row.rootId === null && timeOf(row) <= now && (agents?.includes(row.agent) ?? true))
          .filter((row) => after === undefined || earliestFirst(after, row) < 0)
          .sort(earliestFirst)
          .slice(0, limit)
      ),
    postpone: (changes) => Effect.sync(() => changes.flatMap(postpone)),
    queue: (query) => Effect.sync(() => queue(query)),
    queueLengths: (tenantId) => Effect.sync(() => queueLengths(tenantId)),
    ...makeSlots((key) => find(key)?.row),
    remove: (removal) => Effect.sync(() => remove(removal)),
    ...makeBus().service,
    ...makeCounters(tables),
    ...outbox.service,
    ...makeUpkeep(tables, outbox)
  }
}

/** Keeps runs in this process, until the Layer closes. For tests and for work that need not survive a restart. */
export const layerMemory: Layer.Layer<RunStore> = Layer.sync(RunStore, make)
