import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { Authenticator, type Permission, Principal, Unauthenticated } from "../app/Authenticator.js"
import { Authentication, Caller } from "./Api.js"
import { Forbidden } from "./errors.js"
import { concealFaults } from "./faults.js"
import { addUsualHeaders } from "./headers.js"
import { makeRateLimit } from "./rateLimit.js"

const checkPrincipal = Schema.validate(Principal)

export const layerAuthentication = (maxRequestsPerMinute: number): Layer.Layer<Authentication, never, Authenticator> =>
  Layer.effect(
    Authentication,
    Effect.map(Authenticator, (authenticator) => {
      const admit = makeRateLimit(maxRequestsPerMinute)
      return {
        // The token that HttpApi hands over is the header less seven characters, whatever its scheme.
        bearer: Effect.fnUntraced(function* () {
          yield* addUsualHeaders
          const { headers, source } = yield* HttpServerRequest
          const token = /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1]
          const secret = token === undefined ? undefined : Redacted.make(token)
          const again = Effect.suspend(
            () =>
              authenticator.authenticateRequest?.(secret, source) ??
              (secret
                ? authenticator.authenticate(secret)
                : new Unauthenticated({ message: "Send an API key or a token as `Authorization: Bearer …`" }))
          ).pipe(
            Effect.flatMap((principal) => Effect.orDie(checkPrincipal(principal))),
            concealFaults
          )
          const principal = yield* again
          // Only good credentials are counted, so made-up ones cannot fill the memory.
          yield* admit(
            token && !authenticator.authenticateRequest ? token : `${principal.tenantId}\n${principal.actorId}`
          )
          return { principal, again }
        })
      }
    })
  )

export const demandPermission = (
  principal: Principal,
  ...anyOf: ReadonlyArray<Permission>
): Effect.Effect<Principal, Forbidden> =>
  anyOf.some((permission) => principal.permissions.includes(permission))
    ? Effect.succeed(principal)
    : Effect.fail(new Forbidden({ message: `This takes the ${anyOf.join(" or ")} permission` }))

/** The caller, if they have one of these permissions. */
export const permitted = (...anyOf: ReadonlyArray<Permission>): Effect.Effect<Principal, Forbidden, Caller> =>
  Effect.flatMap(Caller, ({ principal }) => demandPermission(principal, ...anyOf))
