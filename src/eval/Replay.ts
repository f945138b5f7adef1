import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { RunNotFound } from "../contract/errors.js"
import type { RunKey, RunStatus } from "../contract/Identity.js"
import * as Harness from "../harness/index.js"
import { RunStore } from "../store/RunStore.js"
import type { Recording } from "./replay/Recording.js"

export { Change, describe, Impact } from "./replay/Change.js"
export { agent, layer, type PlaybackOptions } from "./replay/playback.js"
export type { Recording } from "./replay/Recording.js"
export { toCase } from "./replay/toCase.js"
export { whatIf } from "./replay/whatIf.js"

const MAX_SESSION_RUNS = 2 ** 31 - 1

/** One stored run, verified. */
export const load = ({ tenantId, runId }: RunKey): Effect.Effect<Recording, Harness.ReadError, Harness.Harness> =>
  Effect.map(Stream.runCollect(Harness.events({ tenantId, runId })), Chunk.toReadonlyArray)

export interface Selection {
  readonly tenantId: string
  readonly agent?: string | undefined
  readonly sessionId?: string | undefined
  readonly status?: RunStatus | undefined
}

/** A tenant's stored runs, newest first, loaded one at a time. */
export const stored = ({ agent, ...filter }: Selection): Stream.Stream<Recording, Harness.ReadError, Harness.Harness> =>
  Stream.paginateChunkEffect(undefined, (cursor: string | undefined) =>
    Effect.map(Harness.list({ ...filter, cursor, limit: 200 }), ({ runs, nextCursor }) => {
      const wanted = runs.filter((run) => agent === undefined || run.agent === agent)
      return [Chunk.fromIterable(wanted), Option.fromNullable(nextCursor)] as const
    })
  ).pipe(Stream.mapEffect(load))

/** The runs of a session, oldest first. It needs the store, which alone knows their order. */
export const loadSession = (key: {
  readonly tenantId: string
  readonly sessionId: string
}): Effect.Effect<Array<Recording>, Harness.ReadError, Harness.Harness | RunStore> =>
  Effect.flatMap(RunStore, (store) => store.loadSession({ ...key, actorId: null, limit: MAX_SESSION_RUNS })).pipe(
    Effect.filterOrFail(
      (runs) => runs.length > 0,
      () => new RunNotFound({ message: `There is no session ${key.sessionId}` })
    ),
    Effect.flatMap((runs) => Effect.all(runs.map(({ row }) => load(row))))
  )
