import * as Effect from "effect/Effect"
import * as Tracer from "effect/Tracer"
import type { AgentEvent, Trace } from "../../contract/AgentEvent.js"
import type { Delta } from "../../contract/Message.js"

/** Told of a run's events once they are durable, and of its deltas. Neither may block. */
export interface Listener {
  readonly onEvents: (events: ReadonlyArray<AgentEvent>) => void
  readonly onDelta?: (delta: Delta) => void
  /** Asked before this process takes the run, perhaps twice. On a no, a new run is queued, and any other is left as it is. */
  readonly mayOwn?: (run: {
    readonly runId: string
    readonly isSuspect?: boolean | undefined
  }) => Effect.Effect<boolean>
  /** Recorded with a run that is queued, since another process may be the one to run it. */
  readonly trace?: Trace | undefined
}

/** Links the spans of `work` to the request that queued its run. */
export const linkedTo = <A, E, R>(trace: Trace | undefined, work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  trace === undefined ? work : Effect.linkSpans(work, Tracer.externalSpan(trace))
