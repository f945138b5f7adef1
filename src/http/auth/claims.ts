import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { Permission, type Principal, Unauthenticated } from "../../app/Authenticator.js"
import { Id } from "../../contract/Identity.js"

/** A name, which is also tried as a path such as `realm_access.roles`. Or a path's keys, where one has a dot. */
const Claim = Schema.Union(Schema.NonEmptyString, Schema.Array(Schema.NonEmptyString).pipe(Schema.minItems(1)))
type Claim = typeof Claim.Type

export const Claims = Schema.Struct({
  tenantId: Schema.optional(Claim),
  actorId: Schema.optional(Claim),
  roles: Schema.optional(Claim),
  permissions: Schema.optional(Schema.Union(Claim, Schema.Struct({ anyOf: Schema.Array(Claim) })))
})

/** How a token says who is calling. */
export interface Mapping {
  /** The claim that holds each field. Defaults: `tenant_id`, `sub`, `roles` and `scope`. */
  readonly claims?: typeof Claims.Type | undefined
  /** The tenant of every caller, for an issuer that serves only one. */
  readonly tenantId?: string | undefined
  /** What comes before the name of a permission in a claim. Default: `harness:`. */
  readonly scopePrefix?: string | undefined
}

type Payload = Readonly<Record<string, unknown>>

const follow = (payload: Payload, keys: ReadonlyArray<string>): unknown =>
  keys.reduce<unknown>((at, key) => (Predicate.isRecord(at) && Object.hasOwn(at, key) ? at[key] : undefined), payload)

const read = (payload: Payload, claim: Claim): unknown =>
  typeof claim === "string" ? (follow(payload, [claim]) ?? follow(payload, claim.split("."))) : follow(payload, claim)

export const refuse = (why: string): Unauthenticated =>
  new Unauthenticated({ message: `The token is not accepted: ${why}` })

const lacking = (claim: Claim, what: string): Effect.Effect<never, Unauthenticated> =>
  Effect.fail(refuse(`its ${JSON.stringify(claim)} claim must ${what}`))

const isId = Schema.is(Id)
const isIds = Schema.is(Schema.Array(Id))

export const principalOf = (payload: Payload, mapping: Mapping): Effect.Effect<Principal, Unauthenticated> => {
  const { claims = {}, scopePrefix = "harness:" } = mapping
  const { tenantId: tenant = "tenant_id", actorId: actor = "sub", roles: role = "roles" } = claims
  const { permissions: granting = "scope" } = claims
  const tenantId = mapping.tenantId ?? read(payload, tenant)
  const actorId = read(payload, actor)
  const roles = [read(payload, role) ?? []].flat()
  if (!isId(tenantId)) return lacking(tenant, "name the tenant")
  if (!isId(actorId)) return lacking(actor, "name the actor")
  if (!isIds(roles)) return lacking(role, "be a list of roles")
  const scopes = (typeof granting === "object" && "anyOf" in granting ? granting.anyOf : [granting])
    .map((claim) => read(payload, claim))
    .flatMap((granted) => (typeof granted === "string" ? granted.split(" ") : granted))
  const permissions = Permission.literals.filter((permission) => scopes.includes(scopePrefix + permission))
  return Effect.succeed({ tenantId, actorId, roles, permissions })
}
