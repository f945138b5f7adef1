import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { JournalCorrupt } from "../../../contract/errors.js"
import type { StoreError } from "../../../contract/StoreError.js"
import type { StoredRun } from "../../../store/RunStore.js"
import type { Journal } from "../Journal.js"
import type { EarlierRun } from "./EarlierRun.js"
import { readEarlier } from "./readEarlier.js"

const FIRST_PAGE = 16
const PAGE = 128

export type Read<A> = Effect.Effect<A, StoreError | JournalCorrupt>

/** Nothing, if it has been deleted. */
export const loadRun = (journal: Journal, runId: string): Read<EarlierRun | undefined> =>
  Effect.flatMap(journal.env.store.load({ tenantId: journal.key.tenantId, runId }), (stored) =>
    stored ? readEarlier(journal, stored) : Effect.succeed(undefined)
  )

/** The runs that one goes on from, newest first. */
export const predecessorsOf = Effect.fnUntraced(function* (journal: Journal, continues: string | undefined) {
  const runs: Array<EarlierRun> = []
  for (let next = continues; next !== undefined; ) {
    const earlier: EarlierRun | undefined = yield* loadRun(journal, next)
    if (earlier) runs.push(earlier)
    next = earlier?.continues
  }
  return runs
})

/** The uncertain ones are among the successor's own. */
export const writesBefore = (predecessors: ReadonlyArray<EarlierRun>): EarlierRun["writes"] =>
  predecessors.toReversed().flatMap(({ writes }) => writes.filter(({ uncertain }) => !uncertain))

/** The session whose earlier runs this one is shown. */
export const sessionOf = ({ state, env }: Journal): string | undefined =>
  env.limits.maxSessionRuns === 0 ? undefined : state.started.request.sessionId

interface Walker {
  /** How many more turns it could want. `next` is the id of the run that would be read now, where that is known. */
  readonly wants: (next?: string) => number
  /** `isTurn` is false for a run that its successor stands for. */
  readonly visit: (run: EarlierRun, isTurn: boolean) => Read<void> | undefined
}

/** Reads the session's earlier runs, verified and newest first, for as long as the walker wants more. */
export const walkBack: (journal: Journal, walker: Walker) => Read<void> = Effect.fnUntraced(function* (
  journal,
  { wants, visit }
) {
  const sessionId = sessionOf(journal)
  if (sessionId === undefined) return
  const { tenantId, runId } = journal.key
  const { request, continues } = journal.state.started
  const actorId = journal.row.sharedSession ? null : request.actorId
  const seen = new Set([runId])
  let before = runId
  let after = { continues: continues?.runId, replaces: request.replaces }

  while (wants() > 0) {
    const limit = Math.min(wants(), before === runId ? FIRST_PAGE : PAGE)
    const page: ReadonlyArray<StoredRun> = yield* journal.env.store.loadSession({
      tenantId,
      sessionId,
      actorId,
      before,
      limit
    })
    for (const stored of page.toReversed()) {
      if (wants(stored.row.runId) <= 0) return
      // A store starts again from the newest run when `before` has just been deleted.
      if (seen.has(stored.row.runId)) continue
      seen.add(stored.row.runId)
      const read = readEarlier(journal, stored)
      if (Either.isLeft(read)) return yield* read.left
      let run = read.right
      const isTurn = run.runId !== after.continues
      const earlier = isTurn && run.continues ? yield* predecessorsOf(journal, run.continues) : []
      if (earlier.length > 0) run = { ...run, writes: [...writesBefore(earlier), ...run.writes] }
      if (after.replaces && [run, ...earlier].some((each) => each.runId === after.replaces))
        run = { ...run, replaced: true }
      after = run
      const work = visit(run, isTurn)
      if (work) yield* work
    }
    const oldest = page[0]?.row.runId ?? before
    if (page.length < limit || oldest === before) return
    before = oldest
  }
})
