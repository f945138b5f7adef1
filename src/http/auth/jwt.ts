import * as Clock from "effect/Clock"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import * as jose from "jose"
import {
  AuthenticatorUnavailable,
  Permission,
  type Principal,
  type Service,
  Unauthenticated
} from "../../app/Authenticator.js"
import { demand } from "../../contract/checks.js"
import { describeError } from "../../contract/describe.js"
import { Id } from "../../contract/Identity.js"

export interface Options {
  readonly issuer: string
  readonly audience: string
  /** The issuer's public keys, by address or in place, or a shared secret of at least 32 bytes. */
  readonly key:
    | { readonly jwksUrl: string }
    | { readonly jwks: jose.JSONWebKeySet }
    | { readonly secret: Redacted.Redacted<string> }
  /** The claim that holds each field. Defaults: `tenant_id`, `sub`, `roles` and `scope`. */
  readonly claims?: { readonly [Field in keyof Principal]?: string | undefined } | undefined
}

const SCOPE_PREFIX = "harness:"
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

const refuse = (why: string): Unauthenticated => new Unauthenticated({ message: `The token is not accepted: ${why}` })

// Anything else went wrong while fetching the keys, and a caller with a good token should not be signed out for it.
const isTokenFault = (error: unknown): boolean =>
  error instanceof jose.errors.JOSEError &&
  !["ERR_JOSE_GENERIC", "ERR_JWKS_TIMEOUT", "ERR_JWKS_INVALID"].includes(error.code)

const isId = Schema.is(Id)
const isIds = Schema.is(Schema.Array(Id))

const principalOf = (payload: jose.JWTPayload, names: Options["claims"]): Effect.Effect<Principal, Unauthenticated> => {
  const { tenantId: tenant = "tenant_id", actorId: actor = "sub", roles: role = "roles" } = names ?? {}
  const [tenantId, actorId, roles] = [payload[tenant], payload[actor], [payload[role] ?? []].flat()]
  if (!isId(tenantId)) return Effect.fail(refuse(`its "${tenant}" claim must name the tenant`))
  if (!isId(actorId)) return Effect.fail(refuse(`its "${actor}" claim must name the actor`))
  if (!isIds(roles)) return Effect.fail(refuse(`its "${role}" claim must be a list of roles`))
  const granted = payload[names?.permissions ?? "scope"]
  const scopes = typeof granted === "string" ? granted.split(" ") : [granted].flat()
  const permissions = Permission.literals.filter((permission) => scopes.includes(SCOPE_PREFIX + permission))
  return Effect.succeed({ tenantId, actorId, roles, permissions })
}

/** Throws on options that are not usable. */
export const make = ({ issuer, audience, key, claims }: Options): Service => {
  // jose skips the check of whichever is missing.
  demand(Boolean(issuer) && Boolean(audience), "An issuer and an audience are both needed")
  const findKey = keyFinder(key)
  const checks: jose.JWTVerifyOptions = {
    issuer,
    audience,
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
      return yield* principalOf(payload, claims)
    })
  }
}

// A template of settings often leaves the unused ones empty.
const optional = (name: string): Config.Config<string | undefined> =>
  Config.map(Config.withDefault(Config.string(name), ""), (value) => value || undefined)

export const config: Config.Config<Service> = Config.all({
  issuer: Config.nonEmptyString("HARNESS_JWT_ISSUER"),
  audience: Config.nonEmptyString("HARNESS_JWT_AUDIENCE"),
  jwksUrl: optional("HARNESS_JWT_JWKS_URL"),
  secret: Config.map(optional("HARNESS_JWT_SECRET"), (secret) => (secret ? Redacted.make(secret) : undefined)),
  claims: Config.all({
    tenantId: optional("HARNESS_JWT_TENANT_CLAIM"),
    actorId: optional("HARNESS_JWT_ACTOR_CLAIM"),
    roles: optional("HARNESS_JWT_ROLES_CLAIM"),
    permissions: optional("HARNESS_JWT_PERMISSIONS_CLAIM")
  })
}).pipe(
  Config.mapAttempt(({ jwksUrl, secret, ...options }) => {
    if (jwksUrl && !secret) return make({ ...options, key: { jwksUrl } })
    if (secret && !jwksUrl) return make({ ...options, key: { secret } })
    throw new Error("Set exactly one of HARNESS_JWT_JWKS_URL and HARNESS_JWT_SECRET")
  })
)
