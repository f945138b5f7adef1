import * as Duration from "effect/Duration"
import { defining, demand } from "../contract/checks.js"

export interface AppOptions {
  /** Default: 4 MiB. */
  readonly maxBodyBytes?: number | undefined
  /** How many list items and object fields a body may hold in all. Default: 20,000. */
  readonly maxBodyValues?: number | undefined
  /** For each credential, in this process. A minute's worth may come at once. Default: 6,000. */
  readonly maxRequestsPerMinute?: number | undefined
  /** How many event streams one tenant may have open in this process. Default: 2,048. */
  readonly maxStreamsPerTenant?: number | undefined
  /** How many of those one actor may have. Default: 512. */
  readonly maxStreamsPerActor?: number | undefined
  /** How often an event stream gets a comment, and has its credential checked again. Default: 15 seconds. */
  readonly heartbeat?: Duration.DurationInput | undefined
  /** Whether to serve the console. Default: true, but in a host's own `HttpApi`. */
  readonly console?: boolean | undefined
  /** The origins whose pages may call the API, such as `https://shop.example.com`. Default: none but its own. */
  readonly allowedOrigins?: ReadonlyArray<string> | undefined
  /** The agents that a `chat` credential may start. Default: all of the app's. */
  readonly chatAgents?: ReadonlyArray<string> | undefined
}

export interface Settings extends Readonly<Record<Extract<keyof AppOptions, `max${string}`>, number>> {
  readonly heartbeatMillis: number
  readonly allowedOrigins: ReadonlyArray<string>
  readonly chatAgents: ReadonlyArray<string> | undefined
}

/** The router's default of 100 would hide a run with a long id. The schema is what limits one. */
export const LONGEST_PARAMETER = 4_096

/** As a browser sends it. An app's own scheme, such as `capacitor:`, has no `origin` in a URL. */
const originOf = (given: string): string => {
  const url = URL.canParse(given) ? new URL(given) : undefined
  const origin = url?.host && !given.includes("*") ? `${url.protocol}//${url.host}` : ""
  demand(
    url !== undefined && origin !== "" && [origin, `${origin}/`].includes(url.href),
    `allowedOrigins takes origins such as https://shop.example.com, with no path or wildcard, and not ${given}`
  )
  return origin
}

export const settingsOf = (options: AppOptions): Settings =>
  defining("Server", () => {
    const counts = {
      maxBodyBytes: options.maxBodyBytes ?? 4 * 1024 * 1024,
      maxBodyValues: options.maxBodyValues ?? 20_000,
      maxRequestsPerMinute: options.maxRequestsPerMinute ?? 6_000,
      maxStreamsPerTenant: options.maxStreamsPerTenant ?? 2_048,
      maxStreamsPerActor: options.maxStreamsPerActor ?? 512
    }
    const settings = { ...counts, heartbeatMillis: Duration.toMillis(options.heartbeat ?? "15 seconds") }
    for (const [name, value] of Object.entries(settings)) {
      demand(Number.isFinite(value) && value > 0, `${name} must be finite and above 0`)
      demand(!(name in counts) || Number.isSafeInteger(value), `${name} must be a whole number`)
    }
    const { allowedOrigins = [], chatAgents } = options
    demand(Array.isArray(allowedOrigins) && Array.isArray(chatAgents ?? []), "allowedOrigins and chatAgents are lists")
    return { ...settings, allowedOrigins: allowedOrigins.map(originOf), chatAgents }
  })
