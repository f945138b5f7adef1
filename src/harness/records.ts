import * as Effect from "effect/Effect"
import type { AuditRecord } from "../contract/AuditRecord.js"
import { RemoveRequest, VerifyRequest } from "../contract/Commands.js"
import type { InvalidRequest, ReadError } from "../contract/errors.js"
import { RunKey } from "../contract/Identity.js"
import type { Head } from "../contract/RunOutcome.js"
import type { StoreError } from "../contract/StoreError.js"
import { auditRecordOf } from "../lifecycle/auditRecord.js"
import { type Core, requestParser } from "./Core.js"
import { corrupt } from "./chain.js"
import { emptyJournal, openJournal, runNotFound } from "./Journal.js"

const parseRunKey = requestParser(RunKey)
const parseVerifyRequest = requestParser(VerifyRequest)
const parseRemoveRequest = requestParser(RemoveRequest)

export const audit = (core: Core, given: RunKey): Effect.Effect<AuditRecord, ReadError> =>
  Effect.flatMap(parseRunKey(given), (key) =>
    Effect.map(openJournal(core, key), ({ state, events, head }) => auditRecordOf(state, events, head))
  )

export const verify: (core: Core, given: VerifyRequest) => Effect.Effect<Head, ReadError> = Effect.fnUntraced(
  function* (core, given) {
    const { head, ...key } = yield* parseVerifyRequest(given)
    const journal = yield* emptyJournal(core, key)
    const stored = yield* core.store.load(journal.key)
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

export const remove = (core: Core, given: RemoveRequest): Effect.Effect<number, InvalidRequest | StoreError> =>
  Effect.flatMap(parseRemoveRequest(given), (removal) =>
    Effect.tap(core.store.remove(removal), (count) => count > 0 && core.verified.clear())
  )
