import type { ConfigError } from "effect/ConfigError"
import * as Layer from "effect/Layer"
import { Authenticator } from "../app/Authenticator.js"
import { defining } from "../contract/checks.js"
import { config, type Entry, make } from "./auth/apiKeys.js"

export { type Entry, type Grant, mint } from "./auth/apiKeys.js"

/** Accepts the keys of these entries. Throws `InvalidDefinition` on a list that is not usable. */
export const layer = (entries: ReadonlyArray<Entry>): Layer.Layer<Authenticator> =>
  Layer.succeed(
    Authenticator,
    defining("ApiKeys", () => make(entries))
  )

/** As `layer`, with the entries from `HARNESS_API_KEYS`, a JSON array. */
export const layerConfig: Layer.Layer<Authenticator, ConfigError> = Layer.effect(Authenticator, config)
