import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { Count, RunStatus } from "../../contract/Identity.js"
import type { InboxRun, RunSummary } from "../../contract/RunView.js"
import type { StoreError } from "../../contract/StoreError.js"
import { pendingOf } from "../../lifecycle/pending.js"
import { statusOf } from "../../lifecycle/State.js"
import { LAST_INSTANT } from "../../lifecycle/time.js"
import { Summary, summaryOf, writesIn } from "../../store/indexing.js"
import type { RunRow } from "../../store/RunStore.js"
import type { Environment } from "../Environment.js"
import { type Journal, openJournal } from "../journal/Journal.js"
import { verifiedPending, waitingOf } from "../journal/pendingEntries.js"

const isTime = (millis: number): boolean => Math.abs(millis) <= LAST_INSTANT
const isStatus = Schema.is(RunStatus)
const isCount = Schema.is(Count)

const decodeSummary = Schema.decodeUnknownOption(Schema.parseJson(Summary))
const noSummary: Summary = { task: "", writes: 0 }

const isSound = ({ status, pending, createdAt, updatedAt }: RunRow): boolean =>
  isStatus(status) && isCount(pending) && isTime(createdAt) && isTime(updatedAt)

export const iso = (millis: number): string => new Date(isTime(millis) ? millis : 0).toISOString()

/** It is a valid summary whatever the row holds, so that one damaged row cannot fail a page. */
const fromRow = (row: RunRow, summary: Summary): RunSummary => ({
  tenantId: row.tenantId,
  runId: row.runId,
  agent: row.agent,
  actorId: row.actorId,
  sessionId: row.sessionId ?? undefined,
  sharedSession: (row.sessionId !== null && row.sharedSession) || undefined,
  rootId: row.rootId ?? undefined,
  ...summary,
  status: isStatus(row.status) ? row.status : "failed",
  queued: row.queued || undefined,
  stalled: isSound(row) ? (row.setback?.stalled ?? undefined) : `The index row of run ${row.runId} is damaged`,
  pendingCount: isCount(row.pending) ? row.pending : 0,
  createdAt: iso(row.createdAt),
  updatedAt: iso(row.updatedAt)
})

/** Whatever the journal knows is taken from there, since most of the index row is not signed. */
export const fromJournal = ({ key, state, events, row }: Journal): InboxRun => {
  const { agent, request } = state.started
  const pending = pendingOf(state)
  return {
    ...fromRow(row, summaryOf(state, writesIn(events))),
    ...key,
    agent,
    actorId: request.actorId,
    sessionId: request.sessionId,
    rootId: state.started.parent?.rootId,
    status: statusOf(state),
    queued: state.queued || undefined,
    pendingCount: pending.length,
    ...waitingOf(request.task, pending)
  }
}

const reread = (env: Environment, row: RunRow): Effect.Effect<InboxRun, StoreError> =>
  Effect.catchAll(Effect.map(openJournal(env, row), fromJournal), (error) =>
    error._tag === "StoreError"
      ? error
      : Effect.succeed({ ...fromRow(row, noSummary), stalled: error.message, corrupt: error.message, pending: [] })
  )

/** Nothing, if the row is damaged. */
const fromSoundRow = (row: RunRow): RunSummary | undefined => {
  const summary = Option.getOrUndefined(decodeSummary(row.summary))
  return summary && isSound(row) ? fromRow(row, summary) : undefined
}

export const listed = (env: Environment, row: RunRow): Effect.Effect<RunSummary, StoreError> => {
  const indexed = fromSoundRow(row)
  return indexed
    ? Effect.succeed(indexed)
    : Effect.map(reread(env, row), ({ pending: _, corrupt: __, ...summary }) => summary)
}

/** The journal is read only for a row whose entries are not signed, as after an upgrade or in a stalled run, or do not verify. */
export const inInbox = (env: Environment, row: RunRow): Effect.Effect<InboxRun, StoreError> => {
  const waiting = verifiedPending(env.chain, row)
  const indexed = waiting && fromSoundRow(row)
  return indexed ? Effect.succeed({ ...indexed, ...waiting }) : reread(env, row)
}
