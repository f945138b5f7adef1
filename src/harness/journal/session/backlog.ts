import * as Effect from "effect/Effect"
import type { TurnsSummary } from "../../../compaction/contract.js"
import { turnsSummaryIn } from "../../../compaction/summaries.js"
import type { Journal } from "../Journal.js"
import type { EarlierRun } from "./EarlierRun.js"
import { hasAllSources } from "./load.js"
import { type Turn, turnsOf } from "./Turn.js"
import type { View } from "./View.js"
import { type Read, walkBack } from "./walk.js"

// Attachments take much memory for their tokens.
const MAX_STORED_LENGTH = 256 * 1024 * 1024

/** The omitted turns that no summary covers yet. */
interface Backlog {
  /** The newest summary that still has all its sources. */
  readonly base: TurnsSummary | undefined
  /** Oldest first. `place` counts stored runs, and is 1 for the run after the last that `base` covers. */
  readonly turns: ReadonlyArray<{ readonly turn: Turn; readonly place: number }>
}

/** Takes the newest `maxTokens` of it, so that a summary lost to a deletion does not cost a whole session to replace. */
export const loadBacklog = (journal: Journal, view: View, maxTokens: number): Read<Backlog> =>
  Effect.gen(function* () {
    const kept = new Set(view.turns.map(({ run }) => run.runId))
    const runs: Array<EarlierRun> = []
    const distances = new Map<string, number>()
    let base: TurnsSummary | undefined
    let distance = 0
    let tokens = 0
    const consider = (summary: TurnsSummary | undefined): Read<void> | undefined =>
      base || summary === undefined
        ? undefined
        : Effect.map(hasAllSources(journal, summary), (holds) => {
            if (holds) base = summary
          })

    yield* consider(turnsSummaryIn(journal.events)) ?? Effect.void
    let reachedBase = false
    yield* walkBack(journal, {
      wants: (next) => {
        reachedBase ||= next !== undefined && next === base?.covers.lastRun
        return reachedBase || (base === undefined && tokens >= maxTokens) ? 0 : Number.POSITIVE_INFINITY
      },
      visit: (run, isTurn) => {
        distance++
        if (isTurn && tokens < maxTokens) {
          runs.push(run)
          distances.set(run.runId, distance)
          if (!kept.has(run.runId)) tokens += Math.max(run.tokens, (maxTokens * run.storedLength) / MAX_STORED_LENGTH)
        }
        return consider(run.turnsSummary)
      }
    })

    const turns = turnsOf(runs.reverse(), [], journal.env.limits.maxHistoryWrites)
      .filter(({ run }) => !kept.has(run.runId))
      .map((turn) => ({ turn, place: distance + 1 - (distances.get(turn.run.runId) ?? 0) }))
    return { base: reachedBase ? base : undefined, turns }
  })
