import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { defining, demand, requestParser } from "../../contract/checks.js"
import { describeError } from "../../contract/describe.js"
import { RunKey } from "../../contract/Identity.js"
import type { Harness } from "../../harness/Service.js"
import { RunStore } from "../../store/RunStore.js"
import type { Catalogue } from "../Catalogue.js"
import { DispatcherUnavailable, TenantBusy } from "../errors.js"
import { Dispatcher, type Service, type StartError } from "./Dispatcher.js"
import { advance, begin } from "./steps.js"
import { sweep } from "./sweep.js"

export interface Options {
  /** How many of one tenant's runs may execute at once in this process. Paused runs do not count. Default: 32. */
  readonly maxRunsPerTenant?: number | undefined
  /** How often the store is asked for runs that are due. Default: 1 second. */
  readonly sweepInterval?: Duration.DurationInput | undefined
  /** How long a shutdown waits for runs to pause or end, before it leaves them to be recovered. Default: 20 seconds. */
  readonly drainTimeout?: Duration.DurationInput | undefined
}

interface Tenant {
  /** The id of the run that each fiber drives. */
  readonly executing: Array<string>
  /** Woken runs that wait for room, or for their own fiber to end, in the order of waking. */
  readonly waiting: Set<string>
}

type Needs = Harness | Catalogue

const parseRunKey = requestParser(RunKey)
const PAST_THE_END = 2 ** 31 - 1

const logFailure = ({ tenantId, runId }: RunKey, cause: Cause.Cause<unknown>): Effect.Effect<void> =>
  Effect.annotateLogs(
    Cause.isDie(cause)
      ? Effect.logError("A run could not go on", cause)
      : Effect.logWarning(`A run could not go on: ${describeError(Cause.squash(cause))}`),
    { tenantId, runId }
  )

/** Executes the runs that it is given, within each tenant's limit, and drains when its Scope closes. */
export const makeExecutor = Effect.fnUntraced(function* (
  limit: number,
  drainTimeout: number
): Effect.fn.Return<Service, never, Needs | RunStore | Scope.Scope> {
  const store = yield* RunStore
  const fibers = yield* FiberSet.make()
  // Runs start from this Layer's runtime, so that they keep nothing of the request that caused them.
  const fork = yield* FiberSet.runtime(fibers)<Needs>()
  const tenants = new Map<string, Tenant>()
  let draining = false
  const shuttingDown = () => new DispatcherUnavailable({ message: "The server is shutting down. Try again" })

  const tenantOf = (tenantId: string): Tenant => {
    const tenant = tenants.get(tenantId) ?? { executing: [], waiting: new Set() }
    tenants.set(tenantId, tenant)
    return tenant
  }

  const execute = (key: RunKey, work: Effect.Effect<unknown, unknown, Needs>) => {
    const { executing } = tenantOf(key.tenantId)
    executing.push(key.runId)
    // Yielding first keeps a long queue of runs that fail at once from growing the stack.
    const logged = Effect.catchAllCause(Effect.zipRight(Effect.yieldNow(), work), (cause) => logFailure(key, cause))
    const fiber = fork(Effect.interruptible(logged))
    fiber.addObserver(() => {
      executing.splice(executing.indexOf(key.runId), 1)
      admitWaiting(key.tenantId)
    })
    return fiber
  }

  const admitWaiting = (tenantId: string): void => {
    const { executing, waiting } = tenantOf(tenantId)
    for (const runId of waiting) {
      if (draining || executing.length >= limit) break
      if (executing.includes(runId)) continue
      waiting.delete(runId)
      execute({ tenantId, runId }, advance({ tenantId, runId }))
    }
    if (executing.length === 0) tenants.delete(tenantId)
  }

  const wake: Service["wake"] = ({ tenantId, runId }) =>
    Effect.sync(() => {
      tenantOf(tenantId).waiting.add(runId)
      admitWaiting(tenantId)
    })

  const isFull = (tenantId: string): boolean => (tenants.get(tenantId)?.executing.length ?? 0) >= limit

  const start: Service["start"] = Effect.fnUntraced(function* (request) {
    const { tenantId, runId } = request.request
    const key = yield* parseRunKey({ tenantId, runId })
    const durable = yield* Deferred.make<void, StartError>()
    // A retry of a start that got through runs nothing, so it needs no room.
    const isRetry = isFull(tenantId) && (yield* store.load(key, PAST_THE_END)) !== undefined
    if (draining) return yield* shuttingDown()
    if (isFull(tenantId) && !isRetry) {
      return yield* new TenantBusy({ limit, message: `This tenant already has ${limit} runs executing. Try again` })
    }
    // A refusal goes to the caller. Only what fails later is logged.
    const work = Effect.catchAllCause(begin(request, Deferred.succeed(durable, undefined)), (cause) =>
      Effect.flatMap(Deferred.failCause(durable, cause), (told) => (told ? Effect.void : Effect.failCause(cause)))
    )
    execute(key, work).addObserver(() => Deferred.unsafeDone(durable, Effect.fail(shuttingDown())))
    return yield* Deferred.await(durable)
  })

  yield* Effect.addFinalizer(() =>
    Effect.suspend(() => {
      draining = true
      return Effect.timeoutOption(Effect.interruptible(FiberSet.awaitEmpty(fibers)), drainTimeout)
    })
  )
  return Dispatcher.of({ start, wake })
})

/** With the defaults, and durations in milliseconds. Throws on an option that is not usable. */
export const resolveOptions = (options: Options): Readonly<Record<keyof Options, number>> => {
  const { maxRunsPerTenant = 32 } = options
  const sweepInterval = Duration.toMillis(options.sweepInterval ?? "1 second")
  const drainTimeout = Duration.toMillis(options.drainTimeout ?? "20 seconds")
  demand(Number.isInteger(maxRunsPerTenant) && maxRunsPerTenant > 0, "maxRunsPerTenant must be a whole number above 0")
  demand(sweepInterval > 0 && Number.isFinite(sweepInterval), "sweepInterval must be finite and above 0")
  return { maxRunsPerTenant, sweepInterval, drainTimeout }
}

/** Executes runs in this process, in the Layer's Scope. Throws `InvalidDefinition` on an option that is not usable. */
export const layer = (options: Options = {}): Layer.Layer<Dispatcher, never, Harness | Catalogue | RunStore> => {
  const { maxRunsPerTenant, sweepInterval, drainTimeout } = defining("Dispatcher", () => resolveOptions(options))
  return Layer.scoped(
    Dispatcher,
    Effect.tap(makeExecutor(maxRunsPerTenant, drainTimeout), ({ wake }) =>
      Effect.forkScoped(Effect.interruptible(sweep(wake, sweepInterval)))
    )
  )
}
