import type { RunKey, RunStatus } from "../contract/Identity.js"
import type { Setback } from "../contract/Setback.js"

/** One event, as opaque text. The store returns it byte for byte. */
export interface Entry {
  readonly sequence: number
  readonly format: number
  readonly keyId: string | null
  readonly hash: string
  readonly body: string
}

/** A run's index row. Most of it is derived from the journal. Times are epoch milliseconds. */
export interface RunRow extends RunKey {
  readonly agent: string
  readonly actorId: string
  readonly sessionId: string | null
  /** Whether that session is the tenant's, and not the actor's own. It never changes once the run is stored. */
  readonly sharedSession: boolean
  /** Set on a subagent's run: the top of its tree. It never changes. */
  readonly rootId: string | null
  readonly status: RunStatus
  /** The number of entries. */
  readonly length: number
  /** Binds the length and the last hash, so that a journal cut short is noticed. */
  readonly seal: string
  /** The number of entries that wait for a person or the host. A run that has ended can have some. */
  readonly pending: number
  /** Those entries, as signed text, so that the inbox need not read the journal. */
  readonly pendingEntries: string | null
  /** Whether the run has yet to have its first owner. */
  readonly queued: boolean
  readonly createdAt: number
  readonly updatedAt: number
  /** The sequence of the event with which the current owner took the run. */
  readonly owner: number | null
  /** When the run can next be taken up: the end of the lease, the last decision, or an approval's expiry. */
  readonly dueAt: number | null
  /** An append replaces it like the rest of the row. */
  readonly setback: Setback | null
  /** What a list shows of the journal, as opaque text. */
  readonly summary: string | null
  /** When the store was restored, if the run could still go on then. Later appends leave it as it is. */
  readonly restoredAt: number | null
  /** Vouches for entries whose key was retired, as opaque text. Later appends leave it as it is. */
  readonly countersignature: string | null
}

export interface StoredRun {
  readonly row: RunRow
  readonly entries: ReadonlyArray<Entry>
}
