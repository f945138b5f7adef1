import { randomUUID } from "node:crypto"
import * as Clock from "effect/Clock"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import type { StoreError } from "../contract/StoreError.js"
import { loadRow } from "../store/loadRow.js"
import type { Service } from "../store/RunStore.js"
import { describeRun, eachPage, eachRow } from "./wholeStore.js"

export class CopyRefused extends Data.TaggedError("CopyRefused")<{ readonly message: string }> {}

const PROBE_MILLIS = 600_000

/** One store can have many names. A slot shows whether two are one, and lapses if this process is killed. */
const isSameStore = Effect.fnUntraced(function* (source: Service, target: Service) {
  const now = yield* Clock.currentTimeMillis
  const slot = { tenantId: `copy-${randomUUID()}`, limit: 1, now, until: now + PROBE_MILLIS }
  const take = (store: Service, runId: string) =>
    Effect.acquireRelease(store.takeSlots({ ...slot, runIds: [runId] }), () =>
      Effect.ignore(store.releaseSlot({ tenantId: slot.tenantId, runId }, slot.until))
    )
  yield* take(target, "target")
  return (yield* take(source, "source")).length === 0
}, Effect.scoped)

const holding = (what: string): CopyRefused =>
  new CopyRefused({ message: `The target holds ${what}. Copy into an empty store` })

/** Counters would be overwritten, so a store with a history of its own cannot be copied into. */
export const checkTarget = Effect.fnUntraced(function* (
  source: Service,
  target: Service
): Effect.fn.Return<void, StoreError | CopyRefused> {
  // Runs are copied first, so an earlier attempt left nothing without them.
  if ((yield* target.rows({ limit: 1 })).length === 0) {
    return yield* eachPage(target, (items) =>
      items.every(({ _tag }) => _tag === "Subscription") ? Effect.void : holding("the ids or counters of deleted runs")
    )
  }
  if (yield* isSameStore(source, target)) {
    return yield* new CopyRefused({ message: "The source and the target are the same store, so nothing was copied" })
  }
  yield* eachRow(target, (row) =>
    Effect.flatMap(loadRow(source, row), (original) =>
      original?.seal === row.seal
        ? Effect.void
        : holding(`${describeRun(row)}, which ${original ? "differs from the source's" : "is not in the source"}`)
    )
  )
})
