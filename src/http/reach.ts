import * as Effect from "effect/Effect"
import type { Permission, Principal } from "../app/Authenticator.js"
import type { ReadError } from "../contract/errors.js"
import type { RunKey } from "../contract/Identity.js"
import { runNotFound } from "../harness/journal/Journal.js"
import type { Caller } from "./Api.js"
import { permitted } from "./access.js"
import type { Forbidden } from "./errors.js"
import type { Journals } from "./Journals.js"

interface Access extends Principal {
  /** Set where only `chat` lets the caller in. */
  readonly user: Principal | undefined
}

/** The caller, if they have one of these permissions or are an end user. */
export const staffOrUser = (...anyOf: ReadonlyArray<Permission>): Effect.Effect<Access, Forbidden, Caller> =>
  Effect.map(permitted(...anyOf, "chat"), (principal) => ({
    ...principal,
    user: anyOf.some((permission) => principal.permissions.includes(permission)) ? undefined : principal
  }))

/** As `staffOrUser`, for one run. To an end user, another's run or a subagent's is no run at all. */
export const reach = Effect.fnUntraced(function* (
  journals: Journals,
  runId: string,
  ...anyOf: ReadonlyArray<Permission>
): Effect.fn.Return<Access & { readonly key: RunKey }, Forbidden | ReadError, Caller> {
  const access = yield* staffOrUser(...anyOf)
  const key = { tenantId: access.tenantId, runId }
  const row = access.user && (yield* journals.row(key))
  if (row && (row.actorId !== access.actorId || row.rootId !== null)) return yield* runNotFound(key)
  return { ...access, key }
})
