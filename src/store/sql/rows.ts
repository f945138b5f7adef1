import type { RunStatus } from "../../contract/Identity.js"
import type { Entry, RunRow, Setback, StoredRun } from "../RunStore.js"
import type { Rows, Value } from "./Database.js"

/** The columns of a run, in the order of `rowValues` and `toRow`. */
export const rowColumns: ReadonlyArray<string> = [
  "tenant_id",
  "run_id",
  "agent",
  "actor_id",
  "session_id",
  "status",
  "seal",
  "length",
  "pending",
  "created_at",
  "updated_at",
  "owner",
  "due_at",
  "shared_session",
  "pending_entries",
  "queued",
  "retry_at",
  "tries",
  "crashes",
  "stalled"
]

const counts = ["length", "pending", "owner", "shared_session", "queued", "tries", "crashes"]

// SQLite's driver fails a whole read over one integer that is too large for a number, as a damaged row may hold.
export const selectRow: string = rowColumns.map((name) => (counts.includes(name) ? `${name} + 0.0` : name)).join(", ")

export const setbackValues = (setback: Setback | null): Array<Value> =>
  setback === null ? [null, null, null, null] : [setback.retryAt, setback.tries, setback.crashes, setback.stalled]

export const rowValues = (row: RunRow): Array<Value> => [
  row.tenantId,
  row.runId,
  row.agent,
  row.actorId,
  row.sessionId,
  row.status,
  row.seal,
  row.length,
  row.pending,
  row.createdAt,
  row.updatedAt,
  row.owner,
  row.dueAt,
  Number(row.sharedSession),
  row.pendingEntries,
  Number(row.queued),
  ...setbackValues(row.setback)
]

export const entryColumns = "sequence, format, key_id, hash, body"
const entryColumnCount = 5

export const noRow: string = rowColumns.map(() => "NULL").join(", ")
export const noEntry: string = Array(entryColumnCount).fill("NULL").join(", ")

type Values = Rows[number]

export const toRow = (values: Values): RunRow => ({
  tenantId: String(values[0]),
  runId: String(values[1]),
  agent: String(values[2]),
  actorId: String(values[3]),
  sessionId: values[4] === null ? null : String(values[4]),
  sharedSession: Number(values[13]) === 1,
  status: values[5] as RunStatus,
  seal: String(values[6]),
  length: Number(values[7]),
  pending: Number(values[8]),
  createdAt: Number(values[9]),
  updatedAt: Number(values[10]),
  owner: values[11] === null ? null : Number(values[11]),
  dueAt: values[12] === null ? null : Number(values[12]),
  pendingEntries: values[14] === null ? null : String(values[14]),
  queued: Number(values[15]) === 1,
  setback:
    values[16] === null
      ? null
      : {
          retryAt: Number(values[16]),
          tries: Number(values[17]),
          crashes: Number(values[18]),
          stalled: values[19] === null ? null : String(values[19])
        }
})

const toEntry = (values: Values): Entry => ({
  sequence: Number(values[1]),
  format: Number(values[2]),
  keyId: values[3] === null ? null : String(values[3]),
  hash: String(values[4]),
  body: String(values[5])
})

/** Each result holds a run's id, an entry and a row, with one of the last two left NULL. Runs come oldest first. */
export const toStoredRuns = (results: Rows): Array<StoredRun> => {
  const runs = new Map<number, { row: RunRow; entries: Array<Entry> }>()
  for (const values of results) {
    if (values[1] === null) runs.set(Number(values[0]), { row: toRow(values.slice(1 + entryColumnCount)), entries: [] })
  }
  for (const values of results) {
    if (values[1] !== null) runs.get(Number(values[0]))?.entries.push(toEntry(values))
  }
  // Sorting here spares the database from sorting the bodies.
  for (const run of runs.values()) run.entries.sort((a, b) => a.sequence - b.sequence)
  return [...runs].sort(([a], [b]) => a - b).map(([, run]) => run)
}
