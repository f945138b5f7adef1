import * as Clock from "effect/Clock"
import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import * as jose from "jose"
import { Authenticator, AuthenticatorUnavailable, type Service } from "../../app/Authenticator.js"
import { defining, demand } from "../../contract/checks.js"
import { describeError } from "../../contract/describe.js"
import { Id } from "../../contract/Identity.js"
import { Claims, type Mapping, principalOf, refuse } from "./claims.js"

export interface Options extends Mapping {
  readonly issuer: string
  readonly audience: string
  /** Where a token names its audience. With Cognito's `client_id`, it must be an access token too. Default: `aud`. */
  readonly audienceClaim?: "aud" | "client_id" | undefined
  /** The issuer's public keys, by address or in place, or a shared secret of at least 32 bytes. */
  readonly key:
    | { readonly jwksUrl: string }
    | { readonly jwks: jose.JSONWebKeySet }
    | { readonly secret: Redacted.Redacted<string> }
}

const CLOCK_TOLERANCE_SECONDS = 5
const loopbackHosts = ["localhost", "127.0.0.1", "[::1]"]

const keyFinder = (key: Options["key"]): jose.JWTVerifyGetKey => {
  if ("jwks" in key) return jose.createLocalJWKSet(key.jwks)
  if ("secret" in key) {
    const secret = Buffer.from(Redacted.value(key.secret))
    demand(secret.length >= 32, "The secret must be at least 32 bytes")
    return () => secret
  }
  const url = new URL(key.jwksUrl)
  demand(url.protocol === "https:" || loopbackHosts.includes(url.hostname), "The JWKS address must be https")
  return jose.createRemoteJWKSet(url)
}

// Anything else went wrong while fetching the keys, and a caller with a good token should not be signed out for it.
const isTokenFault = (error: unknown): boolean =>
  error instanceof jose.errors.JOSEError &&
  !["ERR_JOSE_GENERIC", "ERR_JWKS_TIMEOUT", "ERR_JWKS_INVALID"].includes(error.code)

const checkMapping = Schema.validateSync(
  Schema.Struct({
    claims: Schema.optional(Claims),
    tenantId: Schema.optional(Id),
    scopePrefix: Schema.optional(Schema.String)
  }),
  { onExcessProperty: "error" }
)

/** Throws on options that are not usable. */
const make = ({ issuer, audience, audienceClaim = "aud", key, ...rest }: Options): Service => {
  // jose skips the check of whichever is missing.
  demand(Boolean(issuer) && Boolean(audience), "An issuer and an audience are both needed")
  demand(audienceClaim === "aud" || audienceClaim === "client_id", 'The audience claim must be "aud" or "client_id"')
  const mapping = checkMapping(rest)
  demand(!(mapping.tenantId && mapping.claims?.tenantId), "Give either a fixed tenant or the tenant's claim")
  const findKey = keyFinder(key)
  const checks: jose.JWTVerifyOptions = {
    issuer,
    audience: audienceClaim === "aud" ? audience : undefined,
    requiredClaims: ["exp"],
    clockTolerance: CLOCK_TOLERANCE_SECONDS,
    algorithms: "secret" in key ? ["HS256", "HS384", "HS512"] : undefined
  }
  return {
    authenticate: Effect.fnUntraced(function* (token) {
      const currentDate = new Date(yield* Clock.currentTimeMillis)
      const { payload } = yield* Effect.tryPromise({
        try: () => jose.jwtVerify(Redacted.value(token), findKey, { ...checks, currentDate }),
        catch: (error) => {
          if (error instanceof jose.errors.JWTExpired) return refuse("it has expired")
          if (isTokenFault(error)) return refuse(describeError(error))
          return new AuthenticatorUnavailable({
            message: `The issuer's keys are not to be had: ${describeError(error)}`
          })
        }
      })
      if (audienceClaim === "client_id") {
        if (payload.token_use !== "access") return yield* refuse('its "token_use" claim must be "access"')
        if (payload.client_id !== audience) return yield* refuse('its "client_id" claim names another app')
      }
      return yield* principalOf(payload, mapping)
    })
  }
}

/** Accepts signed tokens that have an expiry. Throws `InvalidDefinition` on options that are not usable. */
export const layer = (options: Options): Layer.Layer<Authenticator> =>
  Layer.succeed(
    Authenticator,
    defining("Jwt", () => make(options))
  )

// A template of settings often leaves the unused ones empty.
const optional = (name: string): Config.Config<string | undefined> =>
  Config.map(Config.withDefault(Config.string(name), ""), (value) => value || undefined)

/** A name, or JSON for the other forms. `make` checks what that holds. */
const claim = (name: string) =>
  Config.nested(
    Config.mapAttempt(Config.withDefault(Config.string(), ""), (text) =>
      /^[[{]/.test(text) ? JSON.parse(text) : text || undefined
    ),
    name
  )

const config: Config.Config<Service> = Config.all({
  issuer: Config.nonEmptyString("HARNESS_JWT_ISSUER"),
  audience: Config.nonEmptyString("HARNESS_JWT_AUDIENCE"),
  audienceClaim: Config.map(optional("HARNESS_JWT_AUDIENCE_CLAIM"), (name) => name as Options["audienceClaim"]),
  scopePrefix: optional("HARNESS_JWT_SCOPE_PREFIX"),
  tenantId: optional("HARNESS_JWT_TENANT"),
  jwksUrl: optional("HARNESS_JWT_JWKS_URL"),
  secret: Config.map(optional("HARNESS_JWT_SECRET"), (secret) => (secret ? Redacted.make(secret) : undefined)),
  claims: Config.all({
    tenantId: claim("HARNESS_JWT_TENANT_CLAIM"),
    actorId: claim("HARNESS_JWT_ACTOR_CLAIM"),
    roles: claim("HARNESS_JWT_ROLES_CLAIM"),
    permissions: claim("HARNESS_JWT_PERMISSIONS_CLAIM")
  })
}).pipe(
  Config.mapAttempt(({ jwksUrl, secret, ...options }) => {
    if (jwksUrl && !secret) return make({ ...options, key: { jwksUrl } })
    if (secret && !jwksUrl) return make({ ...options, key: { secret } })
    throw new Error("Set exactly one of HARNESS_JWT_JWKS_URL and HARNESS_JWT_SECRET")
  })
)

/** As `layer`, from `HARNESS_JWT_ISSUER`, `HARNESS_JWT_AUDIENCE`, and `HARNESS_JWT_JWKS_URL` or `HARNESS_JWT_SECRET`. */
export const layerConfig: Layer.Layer<Authenticator, ConfigError> = Layer.effect(Authenticator, config)
