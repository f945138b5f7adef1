import * as Config from "effect/Config"
import * as ConfigError from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { Authenticator, type Service } from "../app/Authenticator.js"
import * as apiKeys from "./auth/apiKeys.js"
import * as jwt from "./auth/jwt.js"

export * from "../app/Authenticator.js"

// Once the first setting is there, a missing second one is an error and not a reason to do without.
const ifSet = (
  name: string,
  config: Config.Config<Service>
): Effect.Effect<Service | undefined, ConfigError.ConfigError> =>
  Effect.flatMap(Config.withDefault(Config.string(name), ""), (value) => (value ? config : Effect.succeed(undefined)))

const fromEnvironment = Effect.gen(function* () {
  const keys = yield* ifSet("HARNESS_API_KEYS", apiKeys.config)
  const tokens = yield* ifSet("HARNESS_JWT_ISSUER", jwt.config)
  const either = keys ?? tokens
  if (either === undefined) {
    const remedy = "The server needs an authenticator. Set HARNESS_API_KEYS, or HARNESS_JWT_ISSUER and its companions"
    return yield* Effect.fail(ConfigError.MissingData(["HARNESS_API_KEYS"], remedy))
  }
  return Authenticator.of({
    authenticate: (token) =>
      ((Redacted.value(token).startsWith(apiKeys.KEY_PREFIX) ? keys : tokens) ?? either).authenticate(token)
  })
})

/** API keys, JWTs or both, by which of `HARNESS_API_KEYS` and `HARNESS_JWT_ISSUER` is set. It fails with neither. */
export const layerConfig: Layer.Layer<Authenticator, ConfigError.ConfigError> = Layer.effect(
  Authenticator,
  fromEnvironment
)
