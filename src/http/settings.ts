import * as Duration from "effect/Duration"
import { defining, demand } from "../contract/checks.js"

export interface AppOptions {
  /** Default: 4 MiB. */
  readonly maxBodyBytes?: number | undefined
  /** How many list items and object fields a body may hold in all. Default: 20,000. */
  readonly maxBodyValues?: number | undefined
  /** For each credential, in this process. A minute's worth may come at once. Default: 6,000. */
  readonly maxRequestsPerMinute?: number | undefined
  /** How many event streams one tenant may have open in this process. Default: 256. */
  readonly maxStreamsPerTenant?: number | undefined
  /** How often an event stream gets a comment, and has its credential checked again. Default: 15 seconds. */
  readonly heartbeat?: Duration.DurationInput | undefined
  /** Whether to serve the console. Default: true, but in a host's own `HttpApi`. */
  readonly console?: boolean | undefined
}

export type Settings = Readonly<Record<Exclude<keyof AppOptions, "heartbeat" | "console"> | "heartbeatMillis", number>>

/** The router's default of 100 would hide a run with a long id. The schema is what limits one. */
export const LONGEST_PARAMETER = 4_096

export const settingsOf = (options: AppOptions): Settings =>
  defining("Server", () => {
    const counts = {
      maxBodyBytes: options.maxBodyBytes ?? 4 * 1024 * 1024,
      maxBodyValues: options.maxBodyValues ?? 20_000,
      maxRequestsPerMinute: options.maxRequestsPerMinute ?? 6_000,
      maxStreamsPerTenant: options.maxStreamsPerTenant ?? 256
    }
    const settings = { ...counts, heartbeatMillis: Duration.toMillis(options.heartbeat ?? "15 seconds") }
    for (const [name, value] of Object.entries(settings)) {
      demand(Number.isFinite(value) && value > 0, `${name} must be finite and above 0`)
      demand(!(name in counts) || Number.isSafeInteger(value), `${name} must be a whole number`)
    }
    return settings
  })
