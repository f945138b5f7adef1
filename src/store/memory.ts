import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { isFinalStatus, type RunKey } from "../contract/Identity.js"
import type { Append, AppendResult, Entry, ListQuery, Removal, RunRow, Service, StoredRun } from "./RunStore.js"
import { RunStore } from "./RunStore.js"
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
}

type Position = NonNullable<ListQuery["after"]>

// Databases order text by code point, where `<` would order it by UTF-16 unit.
const compareText = (a: string, b: string): number => {
  let at = 0
  while (at < a.length && a[at] === b[at]) at++
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1)
}

const newestFirst = (a: Position, b: Position): number => b.createdAt - a.createdAt || compareText(b.runId, a.runId)

type DuePosition = Pick<RunRow, "dueAt" | "tenantId" | "runId">

const earliestFirst = (a: DuePosition, b: DuePosition): number =>
  (a.dueAt ?? 0) - (b.dueAt ?? 0) || compareText(a.tenantId, b.tenantId) || compareText(a.runId, b.runId)

const isListed = (row: RunRow, query: ListQuery): boolean =>
  (query.status === undefined || row.status === query.status) &&
  (query.sessionId === undefined || row.sessionId === query.sessionId) &&
  (query.pending !== true || row.pending > 0) &&
  (query.after === undefined || newestFirst(query.after, row) < 0)

const isRemoved = (row: RunRow, removal: Removal): boolean =>
  (removal.runId === undefined || row.runId === removal.runId) &&
  (removal.sessionId === undefined || row.sessionId === removal.sessionId) &&
  (removal.updatedBefore === undefined || row.updatedAt < removal.updatedBefore) &&
  (removal.includeOpen === true || isFinalStatus(row.status))

const snapshot = (run: Run, from = 0): StoredRun => ({
  row: run.row,
  entries: run.entries.filter((entry) => entry.sequence >= from)
})

const make = (): Service => {
  const tenants = new Map<string, Tenant>()
  const watchers = makeWatchers()

  const find = (key: RunKey) => tenants.get(key.tenantId)?.runs.get(key.runId)

  const sessionOf = ({ tenantId, sessionId }: Pick<RunRow, "tenantId" | "sessionId">) =>
    sessionId === null ? undefined : tenants.get(tenantId)?.sessions.get(sessionId)

  const create = (row: RunRow): Run => {
    const run: Run = { row, entries: [] }
    const tenant: Tenant = tenants.get(row.tenantId) ?? { runs: new Map(), sessions: new Map() }
    tenants.set(row.tenantId, tenant)
    tenant.runs.set(row.runId, run)
    if (row.sessionId !== null) {
      const session = sessionOf(row) ?? { runs: new Set<Run>(), open: undefined }
      session.runs.add(run)
      tenant.sessions.set(row.sessionId, session)
    }
    return run
  }

  const append = ({ row, expected, entries }: Append): AppendResult => {
    const existing = find(row)
    const follows = existing?.row.length === expected && existing.row.createdAt === row.createdAt
    if (expected === 0 ? existing !== undefined : !follows) return "conflict"
    const isOpen = !isFinalStatus(row.status)
    const holder = sessionOf(row)?.open
    if (isOpen && holder !== undefined && holder !== existing) return "session_busy"

    const run = existing ?? create(row)
    run.row = row
    for (const entry of entries) run.entries.push(entry)
    const session = sessionOf(row)
    if (session !== undefined && (isOpen || holder === run)) session.open = isOpen ? run : undefined
    watchers.notify(row, row.length)
    return "appended"
  }

  const remove = (removal: Removal): number => {
    const tenant = tenants.get(removal.tenantId)
    if (tenant === undefined) return 0
    const candidates = removal.runId === undefined ? [...tenant.runs.values()] : [tenant.runs.get(removal.runId)]
    const removed = candidates.filter((run) => run !== undefined).filter((run) => isRemoved(run.row, removal))
    for (const run of removed) {
      tenant.runs.delete(run.row.runId)
      const session = sessionOf(run.row)
      if (session === undefined || run.row.sessionId === null) continue
      session.runs.delete(run)
      if (session.open === run) session.open = undefined
      if (session.runs.size === 0) tenant.sessions.delete(run.row.sessionId)
    }
    if (tenant.runs.size === 0) tenants.delete(removal.tenantId)
    for (const run of removed) watchers.notify(run.row, 0)
    return removed.length
  }

  const rowsOf = (tenant: Tenant | undefined) => Array.from(tenant?.runs.values() ?? [], (run) => run.row)

  return {
    append: (change) => Effect.sync(() => append(change)),
    load: (key, from) =>
      Effect.sync(() => {
        const run = find(key)
        return run && snapshot(run, from)
      }),
    loadSession: (query) =>
      Effect.sync(() => {
        const runs = [...(sessionOf(query)?.runs ?? [])]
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
        run.row = { ...run.row, dueAt: until }
        return true
      }),
    watch: watchers.watch,
    due: ({ now, limit, agents, after }) =>
      Effect.sync(() =>
        [...tenants.values()]
          .flatMap(rowsOf)
          .filter((row) => row.dueAt !== null && row.dueAt <= now && (agents?.includes(row.agent) ?? true))
          .filter((row) => after === undefined || earliestFirst(after, row) < 0)
          .sort(earliestFirst)
          .slice(0, limit)
      ),
    remove: (removal) => Effect.sync(() => remove(removal))
  }
}

/** Keeps runs in this process, until the Layer closes. For tests and for work that need not survive a restart. */
export const layerMemory: Layer.Layer<RunStore> = Layer.sync(RunStore, make)
