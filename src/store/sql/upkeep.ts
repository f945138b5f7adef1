import type { Countersigning, Upkeep } from "../RunStore.js"
import type { Columns, Dialect, Query } from "./Database.js"
import { count, query, tableOf, updateRuns } from "./queries.js"
import { selectRow } from "./rows.js"
import { runs } from "./schema.js"

export const rows = ({ after, limit }: Parameters<Upkeep["rows"]>[0]): Query =>
  query((bind) => {
    const next =
      after === undefined ? "" : `WHERE (run_id, tenant_id) > (${bind(after.runId)}, ${bind(after.tenantId)})`
    return `SELECT ${selectRow} FROM ${runs} ${next} ORDER BY run_id, tenant_id LIMIT ${bind(count(limit))}`
  })

export const markRestored = (at: number | null, was?: number): Query =>
  query(
    (bind) => `UPDATE ${runs} SET restored_at = ${bind(at)}
      WHERE (status NOT IN ('succeeded', 'cancelled') OR pending > 0)
        ${was === undefined ? "" : `AND restored_at = ${bind(was)}`} RETURNING 1`
  )

const countersigningTypes: Columns = {
  tenant: "text",
  name: "text",
  seen_length: "integer",
  new_seal: "text",
  new_entries: "text",
  signature: "text"
}

/** Gives the key of each run that it changed. */
export const countersign = (dialect: Dialect, changes: ReadonlyArray<Countersigning>): Query =>
  query((bind) => {
    const given = changes.map((run) => [
      run.tenantId,
      run.runId,
      run.length,
      run.seal,
      run.pendingEntries,
      run.countersignature
    ])
    return updateRuns(
      dialect,
      tableOf(dialect, bind, countersigningTypes, given),
      "seal = new_seal, pending_entries = new_entries, countersignature = signature",
      "length = seen_length"
    )
  })
