import * as Effect from "effect/Effect"
import type { AuditRecord } from "../../contract/AuditRecord.js"
import { VerifyRequest } from "../../contract/Commands.js"
import { requestParser } from "../../contract/checks.js"
import type { InvalidRequest, ReadError } from "../../contract/errors.js"
import { RunKey } from "../../contract/Identity.js"
import { RemoveRequest } from "../../contract/Queries.js"
import type { Head } from "../../contract/RunOutcome.js"
import type { StoreError } from "../../contract/StoreError.js"
import { auditRecordOf } from "../../lifecycle/auditRecord.js"
import type { Removed } from "../../store/RunStore.js"
import type { Environment } from "../Environment.js"
import { corrupt } from "../journal/chain.js"
import { emptyJournal, openJournal, runNotFound } from "../journal/Journal.js"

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

export const remove = (env: Environment, given: RemoveRequest): Effect.Effect<Removed, InvalidRequest | StoreError> =>
  Effect.flatMap(parseRemoveRequest(given), ({ roles: _, sharedSession, actorId, ...removal }) => {
    const whose = removal.sessionId === undefined ? undefined : sharedSession ? null : actorId
    return Effect.tap(
      env.store.remove({ ...removal, actorId: whose }),
      ({ removed }) => removed > 0 && env.verified.clear()
    )
  })
