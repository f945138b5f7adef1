import * as Config from "effect/Config"
import * as ConfigError from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { Authenticator, type Service } from "../../app/Authenticator.js"
import * as ApiKeys from "./ApiKeys.js"
import * as Jwt from "./Jwt.js"

export * from "../../app/Authenticator.js"

// Once the first setting is there, a missing second one is an error and not a reason to do without.
const ifSet = (
  name: string,
  layer: Layer.Layer<Authenticator, ConfigError.ConfigError>
): Effect.Effect<Service | undefined, ConfigError.ConfigError> =>
  Effect.flatMap(Config.withDefault(Config.string(name), ""), (value) =>
    value ? Effect.provide(Authenticator, layer) : Effect.succeed(undefined)
  )

const fromEnvironment = Effect.gen(function* () {
  const keys = yield* ifSet("HARNESS_API_KEYS", ApiKeys.layerConfig)
  const tokens = yield* ifSet("HARNESS_JWT_ISSUER", Jwt.layerConfig)
  const either = keys ?? tokens
  if (either === undefined) {
    const remedy = "The server needs an authenticator. Set HARNESS_API_KEYS, or HARNESS_JWT_ISSUER and its companions"
    return yield* Effect.fail(ConfigError.MissingData(["HARNESS_API_KEYS"], remedy))
  }
  return Authenticator.of({
    // A JWT has dots, and a key has none.
    authenticate: (token) => ((Redacted.value(token).includes(".") ? tokens : keys) ?? either).authenticate(token)
  })
})

/** API keys, JWTs or both, by which of `HARNESS_API_KEYS` and `HARNESS_JWT_ISSUER` is set. It fails with neither. */
export const layerConfig: Layer.Layer<Authenticator, ConfigError.ConfigError> = Layer.effect(
  Authenticator,
  fromEnvironment
)
