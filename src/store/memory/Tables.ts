import { isFinalStatus, type RunKey } from "../../contract/Identity.js"
import { getOrSet } from "../getOrSet.js"
import type { Entry, RunRow, StoredRun, UsageCounter } from "../RunStore.js"
import { sessionKeyOf } from "../sessionKey.js"

export interface Run {
  /** Rises with each creation. */
  readonly id: number
  row: RunRow
  readonly entries: Array<Entry>
  readonly labels: ReadonlyArray<string>
}

interface Session {
  /** In the order of entering. */
  readonly runs: Array<Run>
  open: Run | undefined
}

export interface Counter {
  used: number
  readonly holds: Map<Run, number>
}

export class Tenant {
  readonly runs = new Map<string, Run>()
  /** By the id of their root. */
  readonly descendants = new Map<string, Array<Run>>()
  readonly sessions = new Map<string, Session>()
  /** In the order of creation. */
  readonly queued = new Set<Run>()
  /** The digests of the ids of removed runs. */
  readonly usedIds = new Set<string>()
  readonly counters = new Map<string, Counter>()
  readonly usage = new Map<string, UsageCounter>()
}

// Databases order text by code point, where `<` would order it by UTF-16 unit.
export const compareText = (a: string, b: string): number => {
  let at = 0
  while (at < a.length && a[at] === b[at]) at++
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1)
}

export const snapshot = (run: Run, from = 0): StoredRun => ({
  row: run.row,
  entries: run.entries.slice(run.entries.findLastIndex((entry) => entry.sequence < from) + 1)
})

/** The runs of every tenant, with their sessions, trees and queues kept in step. */
export class Tables {
  readonly tenants = new Map<string, Tenant>()
  #created = 0

  tenant(tenantId: string): Tenant {
    return getOrSet(this.tenants, tenantId, () => new Tenant())
  }

  find({ tenantId, runId }: RunKey): Run | undefined {
    return this.tenants.get(tenantId)?.runs.get(runId)
  }

  all(): Array<Run> {
    return [...this.tenants.values()].flatMap(({ runs }) => [...runs.values()])
  }

  #sessionOf(row: RunRow): Session | undefined {
    return row.sessionId === null ? undefined : this.tenants.get(row.tenantId)?.sessions.get(sessionKeyOf(row))
  }

  placeInSession(key: RunKey): number | undefined {
    const run = this.find(key)
    return run && this.#sessionOf(run.row)?.runs.lastIndexOf(run)
  }

  isSessionBusy(row: RunRow): boolean {
    const holder = this.#sessionOf(row)?.open
    return !isFinalStatus(row.status) && holder !== undefined && holder.row.runId !== row.runId
  }

  create(row: RunRow, labels: ReadonlyArray<string>): Run {
    const run: Run = { id: ++this.#created, row, entries: [], labels }
    const { runs, descendants, sessions } = this.tenant(row.tenantId)
    runs.set(row.runId, run)
    if (row.rootId !== null) getOrSet(descendants, row.rootId, () => []).push(run)
    if (row.sessionId !== null) {
      getOrSet(sessions, sessionKeyOf(row), () => ({ runs: [], open: undefined })).runs.push(run)
    }
    return run
  }

  advance(run: Run, { row, entries }: StoredRun): void {
    const { rootId, restoredAt, countersignature } = run.row
    run.row = { ...row, rootId, restoredAt, countersignature }
    const { queued } = this.tenant(row.tenantId)
    if (row.queued && rootId === null) queued.add(run)
    else queued.delete(run)
    for (const entry of entries) run.entries.push(entry)
    const session = this.#sessionOf(row)
    const isOpen = !isFinalStatus(row.status)
    if (session !== undefined && (isOpen || session.open === run)) session.open = isOpen ? run : undefined
  }

  delete(run: Run): void {
    const { runs, descendants, queued, sessions } = this.tenant(run.row.tenantId)
    runs.delete(run.row.runId)
    descendants.delete(run.row.runId)
    queued.delete(run)
    const session = this.#sessionOf(run.row)
    if (session === undefined) return
    session.runs.splice(session.runs.indexOf(run), 1)
    if (session.open === run) session.open = undefined
    if (session.runs.length === 0) sessions.delete(sessionKeyOf(run.row))
  }
}
