import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { Id } from "../contract/Identity.js"

/** None implies another. `chat` is for end users: it reaches only the caller's own runs, and not all of those. */
export const Permission = Schema.Literal("read", "start", "approve", "delete", "chat")
export type Permission = typeof Permission.Type

/** Who is calling. Permissions open routes; roles are what policy rules and approval terms see. */
export const Principal = Schema.Struct({
  tenantId: Id,
  actorId: Id,
  roles: Schema.Array(Id),
  permissions: Schema.Array(Permission)
})
export type Principal = typeof Principal.Type

/** The message is sent to the caller. */
export class Unauthenticated extends Schema.TaggedError<Unauthenticated>()("Unauthenticated", {
  message: Schema.String
}) {}

/** The credential could not be checked, which says nothing about whether it is good. */
export class AuthenticatorUnavailable extends Schema.TaggedError<AuthenticatorUnavailable>()(
  "AuthenticatorUnavailable",
  { message: Schema.String }
) {}

export interface Service {
  /** Given the bearer token of a request. */
  readonly authenticate: (
    token: Redacted.Redacted<string>
  ) => Effect.Effect<Principal, Unauthenticated | AuthenticatorUnavailable>
  /**
   * Asked in place of `authenticate`, even with no bearer token, and given the server's own request object. The limit on
   * requests is then each actor's.
   */
  readonly authenticateRequest?: (
    token: Redacted.Redacted<string> | undefined,
    request: unknown
  ) => Effect.Effect<Principal, Unauthenticated | AuthenticatorUnavailable>
}

export class Authenticator extends Context.Tag("effect-harness/Authenticator")<Authenticator, Service>() {}
