import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { isFinalStatus, type RunKey } from "../contract/Identity.js"
import { idDigest } from "./idDigest.js"
import { makeSlots } from "./memorySlots.js"
import type {
  Append,
  AppendResult,
  Entry,
  ListQuery,
  Postponement,
  Removal,
  Removed,
  RunRow,
  Service,
  StoredRun
} from "./RunStore.js"
import { RunStore } from "./RunStore.js"
import { sessionActorOf, sessionKey, sessionKeyOf } from "./sessionKey.js"
import { makeWatchers } from "./watchers.js"

interface Run {
  row: RunRow
  readonly entries: Array<Entry>
}

interface Session {
  /** In the order of entering. */
  readonly runs: Set<Run>
  open: Run | undefined
}

interface Tenant {
  readonly runs: Map<string, Run>
  readonly sessions: Map<string, Session>
  /** In the order of creation. */
  readonly queued: Set<Run>
  /** The digests of the ids of removed runs. */
  readonly usedIds: Set<string>
}

type Position = NonNullable<ListQuery["after"]>

// Databases order text by code point, where `<` would order it by UTF-16 unit.
const compareText = (a: string, b: string): number => {
  let at = 0
  while (at < a.length && a[at] === b[at]) at++
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1)
}

const newestFirst = (a: Position, b: Position): number => b.createdAt - a.createdAt || compareText(b.runId, a.runId)

type DuePosition = Pick<RunRow, "dueAt" | "setback" | "tenantId" | "runId">

const timeOf = ({ setback, dueAt }: DuePosition): number => setback?.retryAt ?? dueAt ?? Number.NaN

const earliestFirst = (a: DuePosition, b: DuePosition): number =>
  timeOf(a) - timeOf(b) || compareText(a.tenantId, b.tenantId) || compareText(a.runId, b.runId)

const isListed = (row: RunRow, query: ListQuery): boolean =>
  (query.status === undefined || row.status === query.status) &&
  (query.sessionId === undefined || row.sessionId === query.sessionId) &&
  (query.actorId === undefined || row.actorId === query.actorId) &&
  (query.pending !== true || row.pending > 0 || typeof row.setback?.stalled === "string") &&
  (query.after === undefined || newestFirst(query.after, row) < 0)

const isSelected = (row: RunRow, removal: Removal): boolean =>
  (removal.runId === undefined || row.runId === removal.runId) &&
  (removal.sessionId === undefined || row.sessionId === removal.sessionId) &&
  (removal.updatedBefore === undefined || row.updatedAt < removal.updatedBefore) &&
  (removal.actorId === undefined || sessionActorOf(row) === removal.actorId)

const snapshot = (run: Run, from = 0): StoredRun => ({
  row: run.row,
  entries: run.entries.filter((entry) => entry.sequence >= from)
})

const make = (): Service => {
  const tenants = new Map<string, Tenant>()
  const watchers = makeWatchers()

  const find = (key: RunKey) => tenants.get(key.tenantId)?.runs.get(key.runId)

  const sessionOf = (row: RunRow) =>
    row.sessionId === null ? undefined : tenants.get(row.tenantId)?.sessions.get(sessionKeyOf(row))

  const create = (row: RunRow): Run => {
    const run: Run = { row, entries: [] }
    const tenant: Tenant = tenants.get(row.tenantId) ?? {
      runs: new Map(),
      sessions: new Map(),
      queued: new Set(),
      usedIds: new Set()
    }
    tenants.set(row.tenantId, tenant)
    tenant.runs.set(row.runId, run)
    if (row.sessionId !== null) {
      const session = sessionOf(row) ?? { runs: new Set<Run>(), open: undefined }
      session.runs.add(run)
      tenant.sessions.set(sessionKeyOf(row), session)
    }
    return run
  }

  const append = ({ row, expected, entries }: Append): AppendResult => {
    const existing = find(row)
    const follows = existing?.row.length === expected && existing.row.createdAt === row.createdAt
    if (expected === 0 ? existing !== undefined : !follows) return "conflict"
    const usedIds = tenants.get(row.tenantId)?.usedIds
    if (expected === 0 && usedIds?.size && usedIds.has(idDigest(row))) return "deleted"
    const isOpen = !isFinalStatus(row.status)
    const holder = sessionOf(row)?.open
    if (isOpen && holder !== undefined && holder !== existing) return "session_busy"

    const run = existing ?? create(row)
    run.row = row
    if (row.queued) tenants.get(row.tenantId)?.queued.add(run)
    else tenants.get(row.tenantId)?.queued.delete(run)
    for (const entry of entries) run.entries.push(entry)
    const session = sessionOf(row)
    if (session !== undefined && (isOpen || holder === run)) session.open = isOpen ? run : undefined
    watchers.notify(row, row.length)
    return "appended"
  }

  const remove = (removal: Removal): Removed => {
    const tenant = tenants.get(removal.tenantId)
    if (tenant === undefined) return { removed: 0, spared: 0 }
    const candidates = removal.runId === undefined ? [...tenant.runs.values()] : [tenant.runs.get(removal.runId)]
    const selected = candidates.filter((run) => run !== undefined).filter((run) => isSelected(run.row, removal))
    const removed = selected.filter(
      ({ row }) => removal.includeOpen === true || (isFinalStatus(row.status) && row.pending === 0)
    )
    for (const run of removed) {
      tenant.runs.delete(run.row.runId)
      tenant.queued.delete(run)
      tenant.usedIds.add(idDigest(run.row))
      const session = sessionOf(run.row)
      if (session === undefined) continue
      session.runs.delete(run)
      if (session.open === run) session.open = undefined
      if (session.runs.size === 0) tenant.sessions.delete(sessionKeyOf(run.row))
    }
    if (removal.freeIds === true) tenant.usedIds.clear()
    if (tenant.runs.size + tenant.usedIds.size === 0) tenants.delete(removal.tenantId)
    for (const run of removed) watchers.notify(run.row, 0)
    return { removed: removed.length, spared: selected.length - removed.length }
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

  const rowsOf = (tenant: Tenant | undefined) => Array.from(tenant?.runs.values() ?? [], (run) => run.row)

  return {
    check: Effect.void,
    append: (change) => Effect.sync(() => append(change)),
    load: (key, from) =>
      Effect.sync(() => {
        const run = find(key)
        return run && snapshot(run, from)
      }),
    loadSession: (query) =>
      Effect.sync(() => {
        const session = tenants.get(query.tenantId)?.sessions.get(sessionKey(query.sessionId, query.actorId))
        const runs = [...(session?.runs ?? [])]
        const position = runs.findLastIndex((run) => run.row.runId === query.before)
        const end = position === -1 ? runs.length : position
        return runs.slice(Math.max(0, end - query.limit), end).map((run) => snapshot(run))
      }),
    list: (query) =>
      Effect.sync(() =>
        rowsOf(tenants.get(query.tenantId))
          .filter((row) => isListed(row, query))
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
        [...tenants.values()]
          .flatMap(rowsOf)
          .filter((row) => timeOf(row) <= now && (agents?.includes(row.agent) ?? true))
          .filter((row) => after === undefined || earliestFirst(after, row) < 0)
          .sort(earliestFirst)
          .slice(0, limit)
      ),
    postpone: (changes) => Effect.sync(() => changes.flatMap(postpone)),
    queue: (query) => Effect.sync(() => queue(query)),
    queueLengths: (tenantId) => Effect.sync(() => queueLengths(tenantId)),
    ...makeSlots((key) => find(key)?.row),
    remove: (removal) => Effect.sync(() => remove(removal))
  }
}

/** Keeps runs in this process, until the Layer closes. For tests and for work that need not survive a restart. */
export const layerMemory: Layer.Layer<RunStore> = Layer.sync(RunStore, make)
