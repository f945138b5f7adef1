import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { defining, demand } from "../../contract/checks.js"
import type { Harness } from "../../harness/Service.js"
import type { RunStore } from "../../store/RunStore.js"
import type { Catalogue } from "../Catalogue.js"
import { Dispatcher } from "./Dispatcher.js"
import { makeExecutor, type Settings } from "./executor.js"
import { sweep } from "./sweep.js"

export interface Options {
  /**
   * How many of one tenant's runs may execute at once, in all processes together. Paused runs do not count, and further
   * starts wait their turn. Default: 32.
   */
  readonly maxRunsPerTenant?: number | undefined
  /** How many of one tenant's starts may wait their turn. Past that, a start gets `TenantBusy`. Default: 10,000. */
  readonly maxQueuedPerTenant?: number | undefined
  /** Moves a run whose provider has changed or gone, where it would otherwise wait in the inbox. Default: false. */
  readonly migrate?: boolean | undefined
  /** How often the store is asked for runs that are due. Default: 1 second. */
  readonly sweepInterval?: Duration.DurationInput | undefined
  /** How long a shutdown waits for runs to pause or end, before it leaves them to be recovered. Default: 20 seconds. */
  readonly drainTimeout?: Duration.DurationInput | undefined
}

/** With the defaults. Throws on an option that is not usable. */
export const resolveOptions = (options: Options): Settings => {
  const { maxRunsPerTenant = 32, maxQueuedPerTenant = 10_000, migrate = false } = options
  const sweepInterval = Duration.toMillis(options.sweepInterval ?? "1 second")
  const drainTimeout = Duration.toMillis(options.drainTimeout ?? "20 seconds")
  demand(Number.isInteger(maxRunsPerTenant) && maxRunsPerTenant > 0, "maxRunsPerTenant must be a whole number above 0")
  demand(Number.isInteger(maxQueuedPerTenant) && maxQueuedPerTenant >= 0, "maxQueuedPerTenant must be a whole number")
  demand(typeof migrate === "boolean", "migrate must be true or false")
  demand(sweepInterval > 0 && Number.isFinite(sweepInterval), "sweepInterval must be finite and above 0")
  return { maxRunsPerTenant, maxQueuedPerTenant, migrate, sweepInterval, drainTimeout }
}

/** Executes runs in this process, in the Layer's Scope. Throws `InvalidDefinition` on an option that is not usable. */
export const layer = (options: Options = {}): Layer.Layer<Dispatcher, never, Harness | Catalogue | RunStore> => {
  const settings = defining("Dispatcher", () => resolveOptions(options))
  return Layer.scoped(
    Dispatcher,
    Effect.tap(makeExecutor(settings), ({ wake }) =>
      Effect.forkScoped(Effect.interruptible(sweep(wake, settings.sweepInterval)))
    )
  )
}
