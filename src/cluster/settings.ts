import * as Duration from "effect/Duration"
import { type Options as DispatcherOptions, resolveOptions } from "../app/dispatcher/local.js"
import { demand } from "../contract/checks.js"
import type { Options as HarnessOptions } from "../harness/settings.js"
import type { Options as StoreOptions } from "../store/PostgresStore.js"

export interface Options extends StoreOptions, DispatcherOptions {
  /** The name or address at which the other runners reach this one. Default: 127.0.0.1. */
  readonly host?: string | undefined
  /** The interface to listen on, where that is not `host`. */
  readonly listenHost?: string | undefined
  /** Default: any free port. */
  readonly port?: number | undefined
  /** How long a silent runner keeps its share of the work. Give every runner the same. Default: 6 seconds. */
  readonly failoverAfter?: Duration.DurationInput | undefined
  /** As for `Harness.layerConfig`, but `limits.lease` defaults to `failoverAfter`. */
  readonly harness?: HarnessOptions | undefined
}

/** Durations are in milliseconds. */
export interface Settings extends ReturnType<typeof resolveOptions> {
  readonly store: StoreOptions
  readonly harness: HarnessOptions
  readonly host: string
  readonly listenHost: string
  readonly port: number
  readonly failoverAfter: number
}

const hostPattern = /^[\w.:-]{1,240}$/
const everyInterface = /^[0.:]+$/

/** Throws on an option that is not usable. */
export const resolveSettings = (options: Options): Settings => {
  const { port = 0, harness } = options
  // An empty host, as from an unset variable, would mean every interface.
  const host = options.host || "127.0.0.1"
  const failoverAfter = Duration.toMillis(options.failoverAfter ?? "6 seconds")
  demand(hostPattern.test(host), "host must be a host name or an IP address")
  demand(!everyInterface.test(host), `host is where other runners reach this one. To listen on ${host}, set listenHost`)
  demand(Number.isInteger(port) && port >= 0 && port <= 65_535, "port must be a whole number from 0 to 65535")
  demand(failoverAfter >= 1_000 && failoverAfter <= 3_600_000, "failoverAfter must be from 1 second to 1 hour")
  return {
    ...resolveOptions(options),
    store: options,
    harness: { ...harness, limits: { ...harness?.limits, lease: harness?.limits?.lease ?? failoverAfter } },
    host,
    listenHost: options.listenHost || host,
    port,
    failoverAfter
  }
}
