import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { InvalidRequest, type JournalCorrupt } from "../contract/errors.js"
import type { StoreError } from "../contract/StoreError.js"
import { Harness } from "../harness/Service.js"
import { type Countersigning, RunStore, type StoredRun } from "../store/RunStore.js"
import { eachPage, eachRow, type Progress, runsIn } from "./wholeStore.js"

export interface RetireOptions {
  /** One of the configured keys other than the first, or "unkeyed". */
  readonly keyId: string
  readonly onProgress?: ((progress: Progress) => Effect.Effect<void>) | undefined
  /** Told of each run that needs the key and does not verify. It is not countersigned. */
  readonly onCorrupt?: ((tenantId: string, error: JournalCorrupt) => Effect.Effect<void>) | undefined
}

export interface Retired {
  readonly countersigned: number
  readonly corrupt: number
}

/** Has the first key countersign every run, of every tenant, that needs an older key. That key can then be dropped. */
export const retireKey: (
  options: RetireOptions
) => Effect.Effect<Retired, InvalidRequest | StoreError, Harness | RunStore> = Effect.fnUntraced(function* (options) {
  const { keyId, onProgress, onCorrupt } = options
  const store = yield* RunStore
  const { upkeep } = yield* Harness
  const { signingKeyId } = upkeep.keys
  const old = keyId === "unkeyed" ? null : keyId
  if (signingKeyId === null || signingKeyId === old) {
    return yield* new InvalidRequest({ message: `To retire ${keyId}, put a newer key first in the journal keys` })
  }
  if (!upkeep.keys.accepts(old)) {
    return yield* new InvalidRequest({
      message: `${keyId} is not among the journal keys. Keep it there until it is retired`
    })
  }
  const tally = { countersigned: 0, corrupt: 0 }

  const countersign = Effect.fnUntraced(function* (runs: ReadonlyArray<StoredRun>): Effect.fn.Return<void, StoreError> {
    const rows: Array<Countersigning> = []
    for (const run of runs.filter((run) => upkeep.keys.needs(old, run))) {
      const signed = yield* Effect.either(upkeep.countersign(signingKeyId, run))
      if (Either.isRight(signed)) rows.push(signed.right)
      else {
        tally.corrupt++
        if (onCorrupt) yield* onCorrupt(run.row.tenantId, signed.left)
      }
    }
    if (rows.length === 0) return
    const changed = yield* store.countersign(rows)
    tally.countersigned += changed.length
    const grown = rows.filter((row) => !changed.some((key) => key.runId === row.runId && key.tenantId === row.tenantId))
    const reread = yield* Effect.forEach(grown, (row) => store.load(row))
    yield* countersign(reread.filter((run) => run !== undefined))
  })

  let total = 0
  if (onProgress) yield* eachRow(store, () => Effect.sync(() => total++))
  yield* eachPage(store, (items, done) =>
    Effect.zipRight(
      countersign(runsIn(items)),
      onProgress?.({ stage: "countersigning", done, total: Math.max(done, total) }) ?? Effect.void
    )
  )
  return tally
})
