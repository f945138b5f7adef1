import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { AgentEvent } from "../contract/AgentEvent.js"
import { RunNotFound } from "../contract/errors.js"
import * as Harness from "../harness/index.js"
import { RunStore } from "../store/RunStore.js"
import { sessionActorOf } from "../store/sessionKey.js"
import { load, withChildren } from "./replay/load.js"
import type { Recording } from "./replay/Recording.js"

export { Change, describe, Impact } from "./replay/Change.js"
export { load } from "./replay/load.js"
export { agent, layer, type PlaybackOptions } from "./replay/playback.js"
export type { Recording } from "./replay/Recording.js"
export { toCase } from "./replay/toCase.js"
export { whatIf } from "./replay/whatIf.js"

const MAX_SESSION_RUNS = 2 ** 31 - 1

export type Selection = Omit<Harness.ListRequest, "limit" | "cursor" | "rootId">

/** A tenant's stored runs, newest first and each followed by its subagents', loaded one at a time. */
export const stored = (filter: Selection): Stream.Stream<Recording, Harness.ReadError, Harness.Harness> =>
  Stream.paginateChunkEffect(undefined, (cursor: string | undefined) =>
    Effect.map(
      Harness.list({ ...filter, cursor, limit: 200 }),
      ({ runs, nextCursor }) => [Chunk.fromIterable(runs), Option.fromNullable(nextCursor)] as const
    )
  ).pipe(Stream.mapConcatEffect(withChildren))

/** Only the store knows that a session became shared when it was migrated. */
const asShared = (event: AgentEvent): AgentEvent =>
  event.kind === "run.started"
    ? { ...event, data: { ...event.data, request: { ...event.data.request, sharedSession: true } } }
    : event

interface SessionKey {
  readonly tenantId: string
  readonly sessionId: string
  /** Only this actor's own session. */
  readonly actorId?: string | undefined
  /** Only the session that the tenant shares. */
  readonly sharedSession?: boolean | undefined
}

/**
 * The runs of a session, oldest first. Where several sessions have that id, each follows the one that began before it.
 * It needs the store, which alone knows their order.
 */
export const loadSession: (
  key: SessionKey
) => Effect.Effect<Array<Recording>, Harness.ReadError, Harness.Harness | RunStore> = Effect.fnUntraced(function* ({
  tenantId,
  sessionId,
  actorId,
  sharedSession
}) {
  const store = yield* RunStore
  const query = { tenantId, sessionId, limit: MAX_SESSION_RUNS }
  const named = sharedSession ? null : actorId
  const actors = named === undefined ? new Set((yield* store.list(query)).toReversed().map(sessionActorOf)) : [named]
  const runs = (yield* Effect.forEach(actors, (actorId) => store.loadSession({ ...query, actorId }))).flat()
  if (runs.length === 0) return yield* new RunNotFound({ message: `There is no session ${sessionId}` })
  return yield* Effect.forEach(runs, ({ row }) =>
    Effect.map(load(row), (run) => (row.sharedSession ? run.map(asShared) : run))
  )
})
