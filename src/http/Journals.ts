import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { AgentEvent } from "../contract/AgentEvent.js"
import type { ReadError } from "../contract/errors.js"
import type { RunKey } from "../contract/Identity.js"
import type { RunSnapshot } from "../contract/RunView.js"
import { runNotFound } from "../harness/journal/Journal.js"
import { Harness } from "../harness/Service.js"
import { type RunRow, RunStore } from "../store/RunStore.js"
import type { InTurn } from "./turns.js"

/** A load from here gives the index row alone. */
const PAST_THE_END = 2 ** 31 - 1

type Read<A> = Effect.Effect<A, ReadError>

/** The reads that requests make of a run, each in its turn. */
export interface Journals {
  readonly row: (key: RunKey) => Read<RunRow>
  readonly snapshot: (key: RunKey) => Read<RunSnapshot>
  readonly events: (key: RunKey) => Read<ReadonlyArray<AgentEvent>>
  /** Waits for events after this one. It gives none once the run has ended. */
  readonly next: (key: RunKey, after: number) => Read<ReadonlyArray<AgentEvent>>
}

export const makeJournals = Effect.fnUntraced(function* (
  inTurn: InTurn
): Effect.fn.Return<Journals, never, Harness | RunStore> {
  const store = yield* RunStore
  const harness = yield* Harness

  const row: Journals["row"] = (key) =>
    Effect.flatMap(store.load(key, PAST_THE_END), (stored) => (stored ? Effect.succeed(stored.row) : runNotFound(key)))

  // A Stream holds the chunk that it gave last, so each read has its own, and an idle client keeps no events.
  const read = ({ tenantId, runId }: RunKey, after: number) =>
    Stream.chunks(harness.events({ tenantId, runId, after, follow: true })).pipe(
      Stream.filter(Chunk.isNonEmpty),
      Stream.runHead,
      Effect.map(Option.match({ onNone: () => [], onSome: Chunk.toReadonlyArray }))
    )

  return {
    row,
    snapshot: (key) => inTurn(key, harness.inspect(key)),
    events: (key) => inTurn(key, Effect.map(Stream.runCollect(harness.events(key)), Chunk.toReadonlyArray)),
    // A read that may wait for days must not hold a turn.
    next: (key, after) =>
      Effect.flatMap(row(key), ({ length }) => (after < length - 1 ? inTurn(key, read(key, after)) : read(key, after)))
  }
})
