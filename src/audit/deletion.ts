import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { Exact } from "../contract/Commands.js"
import { requestParser } from "../contract/checks.js"
import { InvalidRequest } from "../contract/errors.js"
import { Id } from "../contract/Identity.js"
import { RemoveRequest } from "../contract/Queries.js"
import type { StoreError } from "../contract/StoreError.js"
import { Harness } from "../harness/Service.js"
import type { Removed } from "../store/RunStore.js"

export type Deletion = Effect.Effect<Removed, InvalidRequest | StoreError, Harness>

const { tenantId, actorId, roles, sessionId, sharedSession, agent, from, to, metadata, includeOpen, forgetUsage } =
  RemoveRequest.fields
const identity = { tenantId, actorId, roles }

// Each scope has a request of its own, so that an id which turns out undefined cannot widen it to the tenant.
const OfRun = Exact({ ...identity, runId: Id, includeOpen })
const OfSession = Exact({ ...identity, sessionId: Id, sharedSession, includeOpen })
const OfTenant = Exact({ ...identity, includeOpen })
const OfAge = Exact({ ...identity, olderThan: Schema.Unknown })
const filters = { actorId, sessionId, agent, from, to, metadata }
const OfSearch = Exact({ tenantId, roles, ...filters, includeOpen, forgetUsage })

const removeBy = (request: RemoveRequest): Deletion => Effect.flatMap(Harness, (harness) => harness.remove(request))

export const removeRun = (request: typeof OfRun.Type): Deletion =>
  Effect.flatMap(requestParser(OfRun)(request), removeBy)

export const removeSession = (request: typeof OfSession.Type): Deletion =>
  Effect.flatMap(requestParser(OfSession)(request), (session) => {
    const { actorId, sharedSession } = session
    const meansOnes = sharedSession === false || (sharedSession === undefined && Object.hasOwn(request, "actorId"))
    if (actorId !== undefined || !meansOnes) return removeBy(session)
    return new InvalidRequest({ message: "actorId is undefined, so every session of that id would be deleted" })
  })

export const removeTenant = (request: typeof OfTenant.Type): Deletion =>
  Effect.flatMap(requestParser(OfTenant)(request), ({ actorId: _, ...tenant }) =>
    removeBy({ ...tenant, freeIds: true, forgetUsage: true })
  )

export const remove = (request: typeof OfSearch.Type): Deletion =>
  Effect.flatMap(requestParser(OfSearch)(request), (search) => {
    const given = Object.entries(request).filter(([name]) => Object.hasOwn(filters, name))
    const [unset] = given.find(([, value]) => value === undefined) ?? []
    if (given.length > 0 && unset === undefined) return removeBy(search)
    const message = unset ? `${unset} is undefined, so it would select every run` : "Give a filter, or use removeTenant"
    return new InvalidRequest({ message })
  })

export const prune = (request: { readonly tenantId: string; readonly olderThan: Duration.DurationInput }): Deletion =>
  Effect.gen(function* () {
    const { olderThan, actorId: _, ...tenant } = yield* requestParser(OfAge)(request)
    // Duration reads a negative number and NaN as zero, which here would delete everything.
    const age = Option.filter(Duration.decodeUnknown(olderThan), (age) => !Duration.isZero(age))
    if (Option.isNone(age)) {
      return yield* new InvalidRequest({ message: 'olderThan must be a positive duration, such as "90 days"' })
    }
    const now = yield* Clock.currentTimeMillis
    return yield* removeBy({ ...tenant, updatedBefore: Math.floor(Math.max(0, now - Duration.toMillis(age.value))) })
  })
