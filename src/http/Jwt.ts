import type { ConfigError } from "effect/ConfigError"
import * as Layer from "effect/Layer"
import { Authenticator } from "../app/Authenticator.js"
import { defining } from "../contract/checks.js"
import { config, make, type Options } from "./auth/jwt.js"

export type { Options } from "./auth/jwt.js"

/** Accepts signed tokens that have an expiry. Throws `InvalidDefinition` on options that are not usable. */
export const layer = (options: Options): Layer.Layer<Authenticator> =>
  Layer.succeed(
    Authenticator,
    defining("Jwt", () => make(options))
  )

/** As `layer`, from `HARNESS_JWT_ISSUER`, `HARNESS_JWT_AUDIENCE`, and `HARNESS_JWT_JWKS_URL` or `HARNESS_JWT_SECRET`. */
export const layerConfig: Layer.Layer<Authenticator, ConfigError> = Layer.effect(Authenticator, config)
