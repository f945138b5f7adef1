import * as Effect from "effect/Effect"
import type { TurnsSummary } from "../../../compaction/contract.js"
import { turnsSummaryIn } from "../../../compaction/summaries.js"
import type { ListedWrites, Selection } from "../../../contract/HistoryCut.js"
import type { StoreError } from "../../../contract/StoreError.js"
import type { Journal } from "../Journal.js"
import { type EarlierRun, lastCutIn } from "./EarlierRun.js"
import { loadRun, type Read, walkBack } from "./walk.js"
import type { Write } from "./writes.js"

export interface Loaded {
  /** The cut in force, if there is one. */
  readonly selection: Selection | undefined
  /** The runs since that cut, oldest first, but for those that a successor stands for. */
  readonly runs: ReadonlyArray<EarlierRun>
  /** The session's run before this one. */
  readonly last: EarlierRun | undefined
  /** The writes that it lists, but for those of runs that have since been deleted. */
  readonly writes: ReadonlyArray<Write>
  /** The newest summary that those runs or this one hold, unless one of its sources has been deleted. */
  readonly summary: TurnsSummary | undefined
}

export const noRuns: Loaded = { selection: undefined, runs: [], last: undefined, writes: [], summary: undefined }

/** What a run hands on. A failure that its cut did not cure says nothing about the history, and teaches nothing. */
const handedOn = ({ cut, ending, answered }: EarlierRun): Selection | undefined => {
  if (cut?.later === undefined) return cut
  const helped = ending !== "overflowed" && (answered || ending === "limited")
  if (!helped) return cut.later
  return cut.trial ? cut : { ...cut.later, learnt: cut.learnt }
}

const loadWrites = (journal: Journal, { runId, callIds, hidden }: ListedWrites): Read<Array<Write>> =>
  Effect.map(loadRun(journal, runId), (run) => {
    const listed = new Set(callIds)
    return (run?.writes ?? []).filter(({ callId }) => listed.has(callId)).map((write) => ({ ...write, hidden }))
  })

/** Runs only ever join a session at its end, so a count shows a deletion without a source being read. */
export const hasAllSources = Effect.fnUntraced(function* (
  { env: { store }, key: { tenantId } }: Journal,
  { covers: { firstRun, lastRun, runs, sources } }: TurnsSummary
): Effect.fn.Return<boolean, StoreError> {
  // In this order, a deletion between the two reads can only lower the count.
  const first = yield* store.placeInSession({ tenantId, runId: firstRun })
  const last = yield* store.placeInSession({ tenantId, runId: lastRun })
  if (first === undefined || last !== first + runs - 1) return false
  // `removeTenant` frees ids, so other runs may have taken these since.
  const stored = yield* store.load({ tenantId, runId: lastRun })
  return stored?.entries.some(({ hash }) => hash === sources.at(-1)?.hash) === true
})

/** Reads back from the newest run as far as the latest cut, so that what lies before it costs nothing. */
export const loadSinceCut: (journal: Journal) => Read<Loaded> = Effect.fnUntraced(function* (journal) {
  const runs: Array<EarlierRun> = []
  const seen = new Set<string>()
  let selection: Selection | undefined = lastCutIn(journal.events)
  let summary = turnsSummaryIn(journal.events)
  // The count ends the search where the last omitted run has been deleted.
  let wanted = selection?.keptRuns ?? Number.POSITIVE_INFINITY
  let last: EarlierRun | undefined

  yield* walkBack(journal, {
    wants: (next) => (next !== undefined && next === selection?.lastOmitted ? 0 : wanted - runs.length),
    visit: (run, isTurn) => {
      seen.add(run.runId)
      last ??= run
      summary ??= run.turnsSummary
      if (isTurn) runs.push(run)
      if (selection !== undefined) return
      selection = handedOn(run)
      if (selection) wanted = runs.length + selection.keptRuns
    }
  })

  const listed = (selection?.writes ?? []).filter((entry) => !seen.has(entry.runId))
  const writes = yield* Effect.forEach(listed, (entry) => loadWrites(journal, entry))
  if (summary && !(yield* hasAllSources(journal, summary))) summary = undefined
  return { selection, runs: runs.reverse(), last, writes: writes.flat(), summary }
})
