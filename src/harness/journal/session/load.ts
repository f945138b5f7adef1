import * as Effect from "effect/Effect"
import type { JournalCorrupt } from "../../../contract/errors.js"
import type { ListedWrites, Selection } from "../../../contract/HistoryCut.js"
import type { StoreError } from "../../../contract/StoreError.js"
import type { Journal } from "../Journal.js"
import { type EarlierRun, lastCutIn, readEarlier } from "./EarlierRun.js"
import type { Write } from "./writes.js"

const FIRST_PAGE = 16
const PAGE = 128

export interface Loaded {
  /** The cut in force, if there is one. */
  readonly selection: Selection | undefined
  /** The runs since that cut, oldest first. */
  readonly runs: ReadonlyArray<EarlierRun>
  /** The writes that it lists, but for those of runs that have since been deleted. */
  readonly writes: ReadonlyArray<Write>
}

/** What a run hands on. A failure that its cut did not cure says nothing about the history, and teaches nothing. */
const handedOn = ({ cut, ending, answered }: EarlierRun): Selection | undefined => {
  if (cut?.later === undefined) return cut
  const helped = ending !== "overflowed" && (answered || ending === "limited")
  if (!helped) return cut.later
  return cut.trial ? cut : { ...cut.later, learnt: cut.learnt }
}

const loadWrites = (
  journal: Journal,
  { runId, callIds, hidden }: ListedWrites
): Effect.Effect<ReadonlyArray<Write>, StoreError | JournalCorrupt> =>
  Effect.gen(function* () {
    const stored = yield* journal.env.store.load({ tenantId: journal.key.tenantId, runId })
    if (stored === undefined) return []
    const listed = new Set(callIds)
    const { writes } = yield* readEarlier(journal, stored)
    return writes.filter(({ callId }) => listed.has(callId)).map((write) => ({ ...write, hidden }))
  })

/** Reads back from the newest run as far as the latest cut, so that what lies before it costs nothing. */
export const loadSinceCut = (journal: Journal, sessionId: string): Effect.Effect<Loaded, StoreError | JournalCorrupt> =>
  Effect.gen(function* () {
    const { tenantId, runId } = journal.key
    const actorId = journal.row.sharedSession ? null : journal.state.started.request.actorId
    const runs: Array<EarlierRun> = []
    const seen = new Set([runId])
    let selection: Selection | undefined = lastCutIn(journal.events)
    // The count ends the search where the last omitted run has been deleted.
    let wanted = selection?.keptRuns ?? Number.POSITIVE_INFINITY
    let before = runId

    while (runs.length < wanted) {
      const limit = Math.min(wanted - runs.length, before === runId ? FIRST_PAGE : PAGE)
      const page = yield* journal.env.store.loadSession({ tenantId, sessionId, actorId, before, limit })
      for (const stored of page.toReversed()) {
        if (stored.row.runId === selection?.lastOmitted) wanted = runs.length
        if (runs.length >= wanted) break
        // A store starts again from the newest run when `before` has just been deleted.
        if (seen.has(stored.row.runId)) continue
        seen.add(stored.row.runId)
        const run = yield* readEarlier(journal, stored)
        runs.push(run)
        if (selection !== undefined) continue
        selection = handedOn(run)
        if (selection) wanted = runs.length + selection.keptRuns
      }
      const oldest = page[0]?.row.runId ?? before
      if (page.length < limit || oldest === before) break
      before = oldest
    }

    const listed = (selection?.writes ?? []).filter((entry) => !seen.has(entry.runId))
    const writes = yield* Effect.forEach(listed, (entry) => loadWrites(journal, entry))
    return { selection, runs: runs.reverse(), writes: writes.flat() }
  })
