import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { AgentEvent } from "../contract/AgentEvent.js"
import type { ReadError } from "../contract/errors.js"
import { isFinalStatus, type RunKey } from "../contract/Identity.js"
import type { RunSnapshot } from "../contract/RunView.js"
import { runNotFound } from "../harness/journal/Journal.js"
import { Harness } from "../harness/Service.js"
import { loadRow } from "../store/loadRow.js"
import { type RunRow, RunStore } from "../store/RunStore.js"
import { shared } from "./shared.js"
import type { InTurn } from "./turns.js"

type Read<A> = Effect.Effect<A, ReadError>

/** The reads that requests make of a run, each in its turn. */
export interface Journals {
  readonly row: (key: RunKey) => Read<RunRow>
  readonly snapshot: (key: RunKey) => Read<RunSnapshot>
  /** One that is no older than this event, and is shared with others who ask the same. */
  readonly snapshotSince: (key: RunKey, sequence: number) => Read<RunSnapshot>
  readonly events: (key: RunKey) => Read<ReadonlyArray<AgentEvent>>
  /** Waits for events after this one. It gives none once the run has ended. */
  readonly next: (key: RunKey, after: number) => Read<ReadonlyArray<AgentEvent>>
}

export const makeJournals = Effect.fnUntraced(function* (
  inTurn: InTurn
): Effect.fn.Return<Journals, never, Harness | RunStore | Scope.Scope> {
  const store = yield* RunStore
  const harness = yield* Harness

  const row: Journals["row"] = (key) =>
    Effect.flatMap(loadRow(store, key), (found) => (found ? Effect.succeed(found) : runNotFound(key)))

  // A Stream holds the chunk that it gave last, so each read has its own, and an idle client keeps no events.
  const read = ({ tenantId, runId }: RunKey, after: number) =>
    Stream.chunks(harness.events({ tenantId, runId, after, follow: true })).pipe(
      Stream.filter(Chunk.isNonEmpty),
      Stream.runHead,
      Effect.map(Option.match({ onNone: () => [], onSome: Chunk.toReadonlyArray }))
    )

  // The wait may last for days, and holds no turn. Each read takes one, so that streams leave the store to the runs.
  const next = yield* shared(({ after, ...key }: RunKey & { readonly after: number }) =>
    Effect.gen(function* () {
      const grown = Effect.unsafeMakeLatch()
      yield* store.watch(key, (length) => (length === 0 || length > after + 1) && grown.unsafeOpen())
      const { length, status } = yield* inTurn(key, row(key))
      if (length <= after + 1 && isFinalStatus(status)) return []
      if (length <= after + 1) yield* grown.await
      return yield* inTurn(key, read(key, after))
    }).pipe(Effect.scoped)
  )

  const snapshot: Journals["snapshot"] = (key) => inTurn(key, harness.inspect(key))
  const snapshotSince = yield* shared(({ tenantId, runId }: RunKey & { readonly sequence: number }) =>
    snapshot({ tenantId, runId })
  )

  return {
    row,
    snapshot,
    snapshotSince: ({ tenantId, runId }, sequence) => snapshotSince({ tenantId, runId, sequence }),
    events: (key) => inTurn(key, Effect.map(Stream.runCollect(harness.events(key)), Chunk.toReadonlyArray)),
    next: ({ tenantId, runId }, after) => next({ tenantId, runId, after })
  }
})
