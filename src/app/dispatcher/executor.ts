import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberSet from "effect/FiberSet"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import * as Tracer from "effect/Tracer"
import type { Trace } from "../../contract/AgentEvent.js"
import type { RetryError } from "../../contract/errors.js"
import type { RunKey } from "../../contract/Identity.js"
import type { StoreError } from "../../contract/StoreError.js"
import { type Listener, linkedTo } from "../../harness/operations/Listener.js"
import { Harness } from "../../harness/Service.js"
import { RunStore } from "../../store/RunStore.js"
import { Catalogue, type SelectError } from "../Catalogue.js"
import { publishing } from "../deltas.js"
import { DispatcherUnavailable, type TenantBusy } from "../errors.js"
import { closingWithin } from "./closing.js"
import type { Service } from "./Dispatcher.js"
import { Line, type Slot } from "./Line.js"
import { makeRows } from "./rows.js"
import { Solo } from "./Solo.js"
import { begin, move, type Needs, succeed } from "./steps.js"
import { logStopped, makeVisits } from "./visits.js"

/** Durations are in milliseconds. */
export interface Settings {
  readonly maxRunsPerTenant: number
  readonly maxQueuedPerTenant: number
  readonly migrate: boolean
  readonly sweepInterval: number
  readonly drainTimeout: number
}

/** For an interrupted run to record its last result, and give up its lease. */
const HANDOVER_MILLIS = 4_000

/** Only the ids, so that a run keeps nothing of the request alive. */
const currentTrace: Effect.Effect<Trace | undefined> = Effect.map(Effect.serviceOption(Tracer.ParentSpan), (span) =>
  Option.getOrUndefined(Option.map(span, ({ traceId, spanId, sampled }) => ({ traceId, spanId, sampled })))
)

const shuttingDown = () => new DispatcherUnavailable({ message: "The server is shutting down. Try again" })

/** Executes the runs that it is given and those that are queued, within each tenant's limit, and drains when its Scope closes. */
export const makeExecutor = Effect.fnUntraced(function* (
  settings: Settings
): Effect.fn.Return<Service, never, Needs | RunStore | Scope.Scope> {
  const store = yield* RunStore
  const rows = yield* makeRows
  const agents = (yield* Catalogue).agents.map(({ name }) => name)
  const { limits, redact } = (yield* Harness).dispatching
  const { lease, maxRecoveries, writeGrace } = limits
  const needs = Context.pick(Harness, Catalogue)(yield* Effect.context<Needs>())
  const fibers = yield* closingWithin(writeGrace + HANDOVER_MILLIS, FiberSet.make())
  // Runs start from this Layer's runtime, so that they keep nothing of the request that caused them.
  const runFork = yield* FiberSet.runtime(fibers)<Needs>()
  // Yielding first keeps a long queue of runs that fail at once from growing the stack.
  const fork = <A, E>(work: Effect.Effect<A, E, Needs>) =>
    runFork(Effect.interruptible(Effect.zipRight(Effect.yieldNow(), work)))
  const lines = new Map<string, Line>()
  const solo = new Solo(({ tenantId, runId }) => lineOf(tenantId).wake(runId))
  const visits = makeVisits({ ...settings, store, redact, rows, solo, maxRecoveries })
  let draining = false

  const lineOf = (tenantId: string): Line => {
    const line: Line =
      lines.get(tenantId) ??
      new Line(tenantId, {
        store,
        rows,
        agents,
        lease,
        maxRuns: settings.maxRunsPerTenant,
        maxQueued: settings.maxQueuedPerTenant,
        isDraining: () => draining,
        fork,
        takeUp: (key, slot, trace) => visits.takeUp(line, key, slot, trace),
        look: (key) => visits.look(line, key),
        onIdle: () => lines.delete(tenantId)
      })
    lines.set(tenantId, line)
    return line
  }

  /** Records a new run, in a slot or in the queue, and gives its id once that is durable. */
  const launch = Effect.fnUntraced(function* <E extends RetryError | SelectError>(
    tenantId: string,
    work: (listener: Listener) => Effect.Effect<unknown, E, Needs>
  ) {
    if (draining) return yield* shuttingDown()
    const durable = yield* Deferred.make<string, E | TenantBusy | StoreError | DispatcherUnavailable>()
    const answer = yield* Deferred.make<Slot | undefined, TenantBusy | StoreError>()
    const trace = yield* currentTrace
    let runId = ""
    let slot: Slot | undefined
    const listener: Listener = {
      trace,
      onEvents: ([first]) => first && Deferred.unsafeDone(durable, Exit.succeed(first.runId)),
      mayOwn: Effect.fnUntraced(function* (run) {
        // A run has one place in the line, however often it asks.
        if (runId !== "") return slot !== undefined && (yield* lineOf(tenantId).keep(runId, slot))
        runId = run.runId
        lineOf(tenantId).arrive({ runId, answer, settled: Effect.exit(durable) })
        slot = yield* Effect.catchAllCause(answer, (cause) =>
          Effect.zipRight(Deferred.failCause(durable, cause), Effect.interrupt)
        )
        return slot !== undefined
      })
    }
    const driven = linkedTo(trace, work(publishing(store, tenantId, listener))).pipe(
      // The run is there: it is queued, or the same request came before.
      Effect.catchAll((error) =>
        error._tag === "RunBusy" ? Deferred.succeed(durable, error.runId) : Effect.fail(error)
      ),
      // A refusal goes to the caller. Only what fails later is logged.
      Effect.catchAllCause((cause) =>
        Effect.flatMap(Deferred.failCause(durable, cause), (told) =>
          told || (runId !== "" && slot === undefined) ? Effect.void : logStopped({ tenantId, runId }, cause)
        )
      ),
      Effect.flatMap(() => (slot ? lineOf(tenantId).release(runId, slot) : Effect.void))
    )
    fork(driven).addObserver(() => Deferred.unsafeDone(durable, Effect.fail(shuttingDown())))
    return yield* durable
  })

  const wake = ({ tenantId, runId }: RunKey): Effect.Effect<void> =>
    Effect.map(currentTrace, (trace) => lineOf(tenantId).wake(runId, trace))

  // Another process may have freed a slot, or queued a run and stopped.
  const lookAround = Effect.map(store.queueLengths(), (queues) => {
    for (const tenantId of new Set([...lines.keys(), ...queues.keys()])) lineOf(tenantId).turn()
    solo.callNext()
  })

  yield* Effect.addFinalizer(() =>
    Effect.suspend(() => {
      draining = true
      return Effect.timeoutOption(Effect.interruptible(FiberSet.awaitEmpty(fibers)), settings.drainTimeout)
    })
  )
  yield* lookAround.pipe(
    Effect.catchAllCause((cause) => Effect.logWarning("Could not look for queued runs", cause)),
    Effect.zipRight(Effect.sleep(settings.sweepInterval)),
    Effect.forever,
    Effect.interruptible,
    Effect.forkScoped
  )

  return {
    start: (start) => Effect.asVoid(launch(start.request.tenantId, (listener) => begin(start, listener))),
    retry: (request) =>
      Effect.map(
        launch(request.tenantId, (listener) => succeed(request, listener)),
        (runId) => ({ runId })
      ),
    migrate: (request) => Effect.zipRight(Effect.provide(move(request), needs), wake(request)),
    wake
  }
})
