import * as Either from "effect/Either"
import type { JournalCorrupt } from "../../../contract/errors.js"
import type { StoredRun } from "../../../store/RunStore.js"
import { corrupt } from "../chain.js"
import { Journal } from "../Journal.js"
import { type EarlierRun, readingOf } from "./EarlierRun.js"

/** Of plain data. It shares the strings, where `structuredClone` would copy them. */
const copyOf = <A>(value: A): A => {
  if (typeof value !== "object" || value === null) return value
  if (Array.isArray(value)) return value.map(copyOf) as A
  const copy = { ...value }
  for (const key in copy) if (typeof copy[key] === "object") copy[key] = copyOf(copy[key])
  return copy
}

/** A provider gets copies, so that it can neither change a later turn's history nor hang more memory on it. */
const lent = (run: EarlierRun): EarlierRun => ({
  ...run,
  reference: copyOf(run.reference),
  transcript: copyOf(run.transcript)
})

const verify = (
  { env, key: { tenantId }, clock }: Journal,
  stored: StoredRun
): Either.Either<EarlierRun, JournalCorrupt> => {
  const known = env.verified.get(tenantId, stored)
  if (known) return Either.right(lent(known))
  const earlier = new Journal(env, { tenantId, runId: stored.row.runId }, clock)
  const broken = earlier.absorb(stored)
  if (broken) return Either.left(broken)
  const run = readingOf(stored, earlier.state, earlier.events)
  env.verified.add(tenantId, stored, run)
  return Either.right(lent(run))
}

/** Index rows are not signed, so it is the two requests that have to agree. */
const belongs = (run: EarlierRun, { state, row }: Journal): boolean => {
  const { sessionId, actorId, sharedSession } = state.started.request
  if (run.sessionId !== sessionId) return false
  if (sharedSession) return run.session !== "private"
  if (row.sharedSession) return run.session === "unstated"
  return run.session !== "shared" && run.actorId === actorId
}

/** A stored run, once it is known to be whole and of this journal's session. */
export const readEarlier = (journal: Journal, stored: StoredRun): Either.Either<EarlierRun, JournalCorrupt> =>
  Either.filterOrLeft(
    verify(journal, stored),
    (run) => belongs(run, journal),
    ({ runId }) => {
      const why = `it was moved into session ${journal.state.started.request.sessionId}`
      return corrupt({ tenantId: journal.key.tenantId, runId }, 0, "tampered", why)
    }
  )
