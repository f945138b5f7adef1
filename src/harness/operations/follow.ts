import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { AgentEvent } from "../../contract/AgentEvent.js"
import { AwaitRequest, EventsRequest } from "../../contract/Commands.js"
import { requestParser } from "../../contract/checks.js"
import type { ReadError } from "../../contract/errors.js"
import type { RunKey } from "../../contract/Identity.js"
import type { Delta } from "../../contract/Message.js"
import { MAX_TIMER_MILLIS } from "../../contract/timers.js"
import { parseCheckpointId } from "../../lifecycle/ids.js"
import { unblockedAt } from "../../lifecycle/pending.js"
import { produced } from "../../provider/produced.js"
import type { Environment } from "../Environment.js"
import { checkpointNotFound, openJournal } from "../journal/Journal.js"
import { Tail } from "../journal/Tail.js"
import type { Listener } from "./Listener.js"

/** A consumer that is this far behind gets no more deltas until it has caught up. */
const MAX_BACKLOG = 65_536

const parseEventsRequest = requestParser(EventsRequest)
const parseAwaitRequest = requestParser(AwaitRequest)

/** Gives an Effect that waits until the run has changed since it last returned. */
const changesOf = (env: Environment, key: RunKey): Effect.Effect<Effect.Effect<void>, never, Scope.Scope> => {
  const changed = Effect.unsafeMakeLatch(false)
  return Effect.as(
    env.store.watch(key, () => changed.unsafeOpen()),
    Effect.zipRight(changed.await, changed.close)
  )
}

export const events = (env: Environment, given: EventsRequest): Stream.Stream<AgentEvent, ReadError> =>
  Stream.unwrapScoped(
    Effect.gen(function* () {
      const { after = -1, follow, ...key } = yield* parseEventsRequest(given)
      if (!follow) return Stream.fromIterable((yield* openJournal(env, key)).events.slice(after + 1))
      const nextChange = yield* changesOf(env, key)
      const tail = new Tail(env, key, after)
      // Read here, so that a missing run fails the stream as it opens, and handed on once, so that nothing keeps it.
      const first = [yield* tail.read]
      const later = Effect.suspend(() => {
        const fresh = first.pop()
        if (fresh) return Effect.succeed(fresh)
        return tail.hasEnded
          ? Effect.fail(Option.none())
          : Effect.mapError(Effect.zipRight(nextChange, tail.read), Option.some)
      })
      return Stream.repeatEffectChunkOption(Effect.map(later, Chunk.unsafeFromArray))
    })
  )

export const awaitDecisions = (env: Environment, given: AwaitRequest): Effect.Effect<void, ReadError> =>
  Effect.scoped(
    Effect.gen(function* () {
      const request = yield* parseAwaitRequest(given)
      const key = "runId" in request ? request : parseCheckpointId(request.tenantId, request.checkpointId)?.key
      if (key === undefined) return yield* checkpointNotFound()
      const nextChange = yield* changesOf(env, key)
      const journal = yield* openJournal(env, key)
      // A quick approver may have answered and resumed, and the run may already wait for something else.
      const asked = journal.state.phase
      const samePause = () => asked._tag !== "Paused" || journal.state.phase === asked
      while (samePause() && unblockedAt(journal.state) > journal.now()) {
        const untilExpiry = Math.min(unblockedAt(journal.state) - journal.now(), MAX_TIMER_MILLIS)
        yield* Effect.raceFirst(nextChange, Effect.sleep(untilExpiry))
        yield* journal.refresh()
      }
    })
  )

/** A run as a Stream. The run never waits for its consumer, and is interrupted when the Stream is dropped. */
export const streamOf = <E, R>(
  run: (listener: Listener) => Effect.Effect<unknown, E, R>
): Stream.Stream<AgentEvent | Delta, E, R> =>
  produced(({ offer, backlog }) =>
    run({
      onEvents: (committed) => committed.forEach(offer),
      onDelta: (delta) => {
        if (backlog() < MAX_BACKLOG) offer(delta)
      }
    })
  )
