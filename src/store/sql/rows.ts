import { randomBytes } from "node:crypto"
import * as Arrays from "effect/Array"
import type { RunKey, RunStatus } from "../../contract/Identity.js"
import type { Entry, RunRow, Setback, StoredRun } from "../RunStore.js"
import type { Columns, Rows, Value } from "./Database.js"
import { entries } from "./schema.js"

/** The columns of a run, in the order of `rowValues` and `toRow`. */
export const rowTypes: Columns = {
  tenant_id: "text",
  run_id: "text",
  agent: "text",
  actor_id: "text",
  session_id: "text",
  status: "text",
  seal: "text",
  length: "integer",
  pending: "integer",
  created_at: "float8",
  updated_at: "float8",
  owner: "integer",
  due_at: "float8",
  shared_session: "integer",
  pending_entries: "text",
  queued: "integer",
  retry_at: "float8",
  tries: "integer",
  crashes: "integer",
  stalled: "text",
  root_id: "text",
  summary: "text",
  restored_at: "float8",
  countersignature: "text"
}

export const rowColumns: ReadonlyArray<string> = Object.keys(rowTypes)

// SQLite's driver fails a whole read over one integer that is too large for a number, as a damaged row may hold.
export const selectRow: string = rowColumns
  .map((name) => (rowTypes[name] === "integer" ? `${name} + 0.0` : name))
  .join(", ")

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
  ...setbackValues(row.setback),
  row.rootId,
  row.summary,
  row.restoredAt,
  row.countersignature
]

export const entryTypes: Columns = {
  sequence: "integer",
  format: "integer",
  key_id: "text",
  hash: "text",
  body: "text"
}
export const entryColumns: string = Object.keys(entryTypes).join(", ")
const entryColumnCount = Object.keys(entryTypes).length

export const entryValues = ({ sequence, format, keyId, hash, body }: Entry): Array<Value> => [
  sequence,
  format,
  keyId,
  hash,
  body
]

// Random, like a MIME boundary, so that no stored text holds it.
export const boundary = `\u0001${randomBytes(9).toString("base64url")}`

/** The row of the run `r`, and its entries as one text, since a driver's cost goes by the number of values. */
export const selectPacked = (separator: string): string =>
  `${selectRow}, (SELECT string_agg(concat_ws(${separator}, sequence, format, COALESCE('k' || key_id, '-'), hash, body), ${separator})
    FROM ${entries} WHERE run = r.id)`

export const noRow: string = rowColumns.map(() => "NULL").join(", ")
export const noEntry: string = Array(entryColumnCount).fill("NULL").join(", ")

type Values = Rows[number]

export const textOrNull = (value: Value | undefined): string | null => (value === null ? null : String(value))
export const numberOrNull = (value: Value | undefined): number | null => (value === null ? null : Number(value))

export const toKey = ([tenantId, runId]: Values): RunKey => ({ tenantId: String(tenantId), runId: String(runId) })

export const toRow = (values: Values): RunRow => ({
  tenantId: String(values[0]),
  runId: String(values[1]),
  agent: String(values[2]),
  actorId: String(values[3]),
  sessionId: textOrNull(values[4]),
  sharedSession: Number(values[13]) === 1,
  status: values[5] as RunStatus,
  seal: String(values[6]),
  length: Number(values[7]),
  pending: Number(values[8]),
  createdAt: Number(values[9]),
  updatedAt: Number(values[10]),
  owner: numberOrNull(values[11]),
  dueAt: numberOrNull(values[12]),
  pendingEntries: textOrNull(values[14]),
  queued: Number(values[15]) === 1,
  rootId: textOrNull(values[20]),
  summary: textOrNull(values[21]),
  restoredAt: numberOrNull(values[22]),
  countersignature: textOrNull(values[23]),
  setback:
    values[16] === null
      ? null
      : {
          retryAt: Number(values[16]),
          tries: Number(values[17]),
          crashes: Number(values[18]),
          stalled: textOrNull(values[19])
        }
})

/** The entry that follows one other value. */
export const toEntry = (values: Values): Entry => ({
  sequence: Number(values[1]),
  format: Number(values[2]),
  keyId: textOrNull(values[3]),
  hash: String(values[4]),
  body: String(values[5])
})

const bySequence = (a: Entry, b: Entry): number => a.sequence - b.sequence

export const unpack = (values: Values): StoredRun => {
  const fields = textOrNull(values.at(-1))?.split(boundary) ?? []
  const unpacked = Arrays.chunksOf(fields, entryColumnCount).map(
    ([sequence, format, key = "", hash = "", body = ""]) => ({
      sequence: Number(sequence),
      format: Number(format),
      keyId: key === "-" ? null : key.slice(1),
      hash,
      body
    })
  )
  return { row: toRow(values), entries: unpacked.sort(bySequence) }
}

/** Each result holds a run's id, an entry and a row, with one of the last two left NULL. Gives runs by id, oldest first. */
export const toStoredRuns = (results: Rows): Map<number, StoredRun> => {
  const runs = new Map<number, { row: RunRow; entries: Array<Entry> }>()
  for (const values of results) {
    if (values[1] === null) runs.set(Number(values[0]), { row: toRow(values.slice(1 + entryColumnCount)), entries: [] })
  }
  for (const values of results) {
    if (values[1] !== null) runs.get(Number(values[0]))?.entries.push(toEntry(values))
  }
  // Sorting here spares the database from sorting the bodies.
  for (const run of runs.values()) run.entries.sort(bySequence)
  return new Map([...runs].sort(([a], [b]) => a - b))
}
