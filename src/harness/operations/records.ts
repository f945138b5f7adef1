import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { AuditRecord } from "../../contract/AuditRecord.js"
import { VerifyRequest } from "../../contract/Commands.js"
import { requestParser } from "../../contract/checks.js"
import { InvalidRequest, type ReadError } from "../../contract/errors.js"
import { RunKey } from "../../contract/Identity.js"
import { RemoveRequest } from "../../contract/Queries.js"
import type { Head } from "../../contract/RunOutcome.js"
import type { StoreError } from "../../contract/StoreError.js"
import { auditRecordOf } from "../../lifecycle/auditRecord.js"
import type { Removed } from "../../store/RunStore.js"
import type { Environment } from "../Environment.js"
import { corrupt } from "../journal/chain.js"
import { emptyJournal, openJournal, runNotFound } from "../journal/Journal.js"
import { searchFor } from "./search.js"

const parseRunKey = requestParser(RunKey)
const parseVerifyRequest = requestParser(VerifyRequest)
const parseRemoveRequest = requestParser(RemoveRequest)

export const audit = (env: Environment, given: RunKey): Effect.Effect<AuditRecord, ReadError> =>
  Effect.flatMap(parseRunKey(given), (key) =>
    Effect.map(openJournal(env, key), ({ state, events, head }) => auditRecordOf(state, events, head))
  )

export const verify: (env: Environment, given: VerifyRequest) => Effect.Effect<Head, ReadError> = Effect.fnUntraced(
  function* (env, given) {
    const { head, ...key } = yield* parseVerifyRequest(given)
    const journal = yield* emptyJournal(env, key)
    const stored = yield* env.store.load(journal.key)
    if (stored === undefined) return yield* runNotFound(key)
    const broken = journal.absorb(stored)
    if (broken) return yield* broken
    if (head && stored.entries[head.sequence]?.hash !== head.hash) {
      return yield* corrupt(
        key,
        head.sequence,
        "tampered",
        "it is not the given head, so it was rolled back or replaced"
      )
    }
    return journal.head
  }
)

/** Why a request might delete more than it seems to say, if it might. */
const doubtAbout = (request: RemoveRequest): string | undefined => {
  const { metadata, forgetUsage } = request
  if (metadata && Object.keys(metadata).length === 0) return "metadata has no label, so it would select every run"
  const { runId, sessionId, sharedSession, agent, from, to, updatedBefore } = request
  if (sharedSession && sessionId === undefined)
    return "sharedSession goes with sessionId, and selects nothing without it"
  const isFiltered = [runId, sessionId, agent, from, to, updatedBefore, metadata].some(Predicate.isNotUndefined)
  const unset = ["runId", "sessionId", "actorId", "agent", "from", "to", "updatedBefore", "metadata"].find((name) =>
    Object.hasOwn(request, name)
  )
  if (unset && !isFiltered && request.actorId === undefined)
    return `${unset} is undefined, so it would select every run`
  return forgetUsage && isFiltered
    ? "forgetUsage erases all of a tenant's or an actor's usage, and takes no other filter"
    : undefined
}

export const remove: (env: Environment, given: RemoveRequest) => Effect.Effect<Removed, InvalidRequest | StoreError> =
  Effect.fnUntraced(function* (env, given) {
    const request = yield* parseRemoveRequest(given)
    const doubt = doubtAbout(request)
    if (doubt) return yield* new InvalidRequest({ message: doubt })
    const { roles: _, sharedSession, actorId, from, to, metadata, ...removal } = request
    const whose =
      removal.sessionId === undefined
        ? { requestedBy: removal.runId === undefined ? actorId : undefined }
        : { actorId: sharedSession ? null : actorId }
    // A bound that lies ahead must not lift a quota that still holds.
    const countersEndedBy = removal.updatedBefore && Math.min(removal.updatedBefore, yield* Clock.currentTimeMillis)
    const search = yield* searchFor({ from, to, metadata })
    const result = yield* env.store.remove({ ...removal, ...whose, ...search, countersEndedBy })
    if (result.removed > 0) env.verified.clear()
    return result
  })
