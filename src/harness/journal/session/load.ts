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
  /** The runs since that cut, oldest first, but for those that a successor stands for. */
  readonly runs: ReadonlyArray<EarlierRun>
  /** The session's run before this one. */
  readonly last: EarlierRun | undefined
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

type Read<A> = Effect.Effect<A, StoreError | JournalCorrupt>

/** Nothing, if it has been deleted. */
const loadRun = (journal: Journal, runId: string): Read<EarlierRun | undefined> =>
  Effect.flatMap(journal.env.store.load({ tenantId: journal.key.tenantId, runId }), (stored) =>
    stored ? readEarlier(journal, stored) : Effect.succeed(undefined)
  )

const loadWrites = (journal: Journal, { runId, callIds, hidden }: ListedWrites): Read<Array<Write>> =>
  Effect.map(loadRun(journal, runId), (run) => {
    const listed = new Set(callIds)
    return (run?.writes ?? []).filter(({ callId }) => listed.has(callId)).map((write) => ({ ...write, hidden }))
  })

/** A successor, with the writes that were made before it. The uncertain ones are among its own. */
const withEarlierWrites = Effect.fnUntraced(function* (journal: Journal, run: EarlierRun) {
  let { continues, writes } = run
  while (continues !== undefined) {
    const earlier: EarlierRun | undefined = yield* loadRun(journal, continues)
    writes = [...(earlier?.writes ?? []).filter(({ uncertain }) => !uncertain), ...writes]
    continues = earlier?.continues
  }
  return { ...run, writes }
})

/** Reads back from the newest run as far as the latest cut, so that what lies before it costs nothing. */
export const loadSinceCut = (journal: Journal, sessionId: string): Read<Loaded> =>
  Effect.gen(function* () {
    const { tenantId, runId } = journal.key
    const actorId = journal.row.sharedSession ? null : journal.state.started.request.actorId
    const runs: Array<EarlierRun> = []
    const seen = new Set([runId])
    let selection: Selection | undefined = lastCutIn(journal.events)
    // The count ends the search where the last omitted run has been deleted.
    let wanted = selection?.keptRuns ?? Number.POSITIVE_INFINITY
    let before = runId
    let continued = journal.state.started.continues?.runId
    let last: EarlierRun | undefined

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
        last ??= run
        if (run.runId !== continued) runs.push(run.continues ? yield* withEarlierWrites(journal, run) : run)
        continued = run.continues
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
    return { selection, runs: runs.reverse(), last, writes: writes.flat() }
  })
