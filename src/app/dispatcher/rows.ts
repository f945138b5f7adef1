import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { RunKey } from "../../contract/Identity.js"
import type { StoreError } from "../../contract/StoreError.js"
import { unverifiedPending } from "../../harness/journal/pendingEntries.js"
import { type Need, needOf } from "../../plan/dispatch.js"
import { loadRow } from "../../store/loadRow.js"
import { type RunRow, RunStore, type Setback } from "../../store/RunStore.js"
import { reachableFrom } from "../../teams/team.js"
import { Catalogue } from "../Catalogue.js"

export const nameOf = ({ tenantId, runId }: RunKey): string => `${tenantId}\n${runId}`

/** Reads and marks runs by their index rows, at a cost that is the same for any journal. */
export interface Rows {
  readonly load: (key: RunKey) => Effect.Effect<RunRow | undefined, StoreError>
  readonly needOf: (row: RunRow, now: number) => Need
  /** Stores the setback that `change` gives, if any, and says whether that took. */
  readonly mark: (
    key: RunKey,
    change: (row: RunRow, now: number) => Setback | undefined
  ) => Effect.Effect<boolean, StoreError>
}

export const makeRows: Effect.Effect<Rows, never, RunStore | Catalogue> = Effect.gen(function* () {
  const store = yield* RunStore
  const teams = new Map((yield* Catalogue).agents.map((agent) => [agent.name, reachableFrom(agent)]))
  const load: Rows["load"] = (key) => loadRow(store, key)
  return {
    load,
    needOf: (row, now) => {
      const hasReconcile = (tool: string) =>
        teams.get(row.agent)?.some(({ tools }) => tools.get(tool)?.reconcile !== undefined) ?? false
      return needOf(row, row.pending > 0 ? unverifiedPending(row)?.pending : [], hasReconcile, now)
    },
    mark: Effect.fnUntraced(function* (key, change) {
      const row = yield* load(key)
      const setback = row && change(row, yield* Clock.currentTimeMillis)
      return row !== undefined && setback !== undefined && (yield* store.postpone([{ row, setback }])).length > 0
    })
  }
})
