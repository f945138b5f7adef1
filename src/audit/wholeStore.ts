import * as Effect from "effect/Effect"
import type { RunKey } from "../contract/Identity.js"
import type { StoreError } from "../contract/StoreError.js"
import type { Item, RunRow, Service, StoredRun } from "../store/RunStore.js"

const ROWS_PER_PAGE = 1_000
const RUNS_PER_PAGE = 100

/** Counted in runs. */
export interface Progress {
  readonly stage: "copying" | "verifying" | "countersigning"
  readonly done: number
  readonly total: number
}

export const describeRun = ({ tenantId, runId }: RunKey): string => `run ${runId} of tenant ${tenantId}`

export const runsIn = (items: ReadonlyArray<Item>): Array<StoredRun> => items.filter((item) => item._tag === "Run")

/** Visits the index row of every run of every tenant. */
export const eachRow = Effect.fnUntraced(function* <E>(
  store: Service,
  visit: (row: RunRow) => Effect.Effect<void, E>
): Effect.fn.Return<void, E | StoreError> {
  let after: RunRow | undefined
  do {
    const rows = yield* store.rows({ after, limit: ROWS_PER_PAGE })
    yield* Effect.forEach(rows, visit, { discard: true })
    after = rows[ROWS_PER_PAGE - 1]
  } while (after)
})

/** Visits all that a store holds, a page at a time, with the number of runs up to that page's end. */
export const eachPage = Effect.fnUntraced(function* <E>(
  store: Service,
  visit: (items: ReadonlyArray<Item>, runs: number) => Effect.Effect<unknown, E>
): Effect.fn.Return<void, E | StoreError> {
  let after: string | undefined
  let runs = 0
  do {
    const { items, next } = yield* store.exportItems({ after, limit: RUNS_PER_PAGE })
    runs += runsIn(items).length
    if (items.length > 0) yield* visit(items, runs)
    after = next
  } while (after !== undefined)
})
