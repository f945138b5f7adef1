import * as Effect from "effect/Effect"
import type { ReadError } from "../../contract/errors.js"
import type { RunKey } from "../../contract/Identity.js"
import { digest } from "../../lifecycle/digest.js"
import { pendingOf } from "../../lifecycle/pending.js"
import { isFinal } from "../../lifecycle/State.js"
import { handOver } from "../../plan/commands.js"
import { successorIdOf } from "../../plan/successor.js"
import { idOf } from "../../quotas/counters.js"
import { summed } from "../../quotas/fold.js"
import type { Append, RunRow } from "../../store/RunStore.js"
import type { Environment } from "../Environment.js"
import { findJournal, type Journal, openJournal } from "../journal/Journal.js"
import { appendingWith, appendTo } from "./appendCommand.js"

// An ended run's uncertain write is either settled there or copied to a successor. Those are appends to two journals, so
// each claims the write, on a counter that only one of them can raise.

/** A backup may hold a counter without its append, so a restored run has counters of its own. */
export const withClaims = (append: Append, ended: RunRow, pendingIds: ReadonlyArray<string>): Append => {
  const { runId, createdAt, restoredAt } = ended
  const claims = pendingIds.map((id) => {
    const key = digest(runId, createdAt, restoredAt, id)
    return { counter: idOf({ quota: "", key, window: "ever", max: 1 }), amount: 1, max: 1 }
  })
  return claims.length === 0 ? append : { ...append, tallies: summed([...(append.tallies ?? []), ...claims]) }
}

/**
 * A retry may have stopped between storing the successor and handing the uncertain writes over to it. If a write that is
 * `claimed` still waits here, a successor has claimed it, even if that has been deleted since.
 */
export const finishHandOver = Effect.fnUntraced(function* (
  journal: Journal,
  claimed?: string
): Effect.fn.Return<void, ReadError> {
  const { env, key, identity, state } = journal
  if (!isFinal(state) || state.successor !== undefined) return
  const successor = successorIdOf(identity)
  const next = yield* findJournal(env, { ...key, runId: successor })
  const continues = next?.state.started.continues
  if (continues === undefined && !pendingOf(state).some(({ id }) => id === claimed)) return
  yield* appendTo(journal, (view) => handOver(view, { successor, actorId: continues?.actorId ?? "unknown" }))
})

/** For settling a write. Where a successor has claimed it first, the append conflicts with the hand-over. */
export const claiming = (env: Environment, pendingId: string): Environment => {
  const giveWay = (key: RunKey) =>
    Effect.flatMap(openJournal(env, key), (journal) => finishHandOver(journal, pendingId)).pipe(
      // The settlement reads the run again, and meets these itself.
      Effect.catchTag("RunNotFound", "JournalCorrupt", "InvalidRequest", () => Effect.void),
      Effect.as("conflict" as const)
    )
  return appendingWith(env, (append) => {
    const { row, kinds } = append
    const mayGoOn = row.rootId === null && (row.status === "failed" || row.status === "limited")
    if (!mayGoOn || !kinds?.includes("effect.settled")) return env.store.append(append)
    return Effect.flatMap(env.store.append(withClaims(append, row, [pendingId])), (result) =>
      result === "over_quota" ? giveWay(row) : Effect.succeed(result)
    )
  })
}
