import * as Arrays from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { RunKey } from "../../contract/Identity.js"
import { backedOff, LONGEST_BACKOFF } from "../../plan/dispatch.js"
import { type RunRow, RunStore } from "../../store/RunStore.js"
import { Catalogue } from "../Catalogue.js"
import { makeRows, nameOf } from "./rows.js"

const PAGE_SIZE = 500
/** Another app on the same store has this long to take up a run whose agent this one lacks. */
const ORPHAN_AFTER = 60_000

/**
 * Calls `wake` for each run of the app's agents that is due: abandoned, expired, or answered from another process.
 * It stores the time of the next try first, so one that stays due is woken ever more rarely, and by one process.
 * `wake` should hand the run over, and not wait for it.
 */
export const sweep = Effect.fnUntraced(function* (
  wake: (key: RunKey) => Effect.Effect<void>,
  interval: number
): Effect.fn.Return<never, never, RunStore | Catalogue> {
  const store = yield* RunStore
  const { needOf } = yield* makeRows
  const own = (yield* Catalogue).agents.map(({ name }) => name)

  const allDue = Effect.fnUntraced(function* (now: number, agents?: ReadonlyArray<string>) {
    const rows: Array<RunRow> = []
    while (true) {
      const page = yield* store.due({ now, agents, limit: PAGE_SIZE, after: rows.at(-1) })
      rows.push(...page)
      if (page.length < PAGE_SIZE) return rows
    }
  })

  const wakeAll = Effect.fnUntraced(function* (rows: ReadonlyArray<RunRow>, now: number) {
    for (const page of Arrays.chunksOf(rows, PAGE_SIZE)) {
      const changes = page.map((row) => ({ row, setback: backedOff(row.setback, interval, now) }))
      const ours = new Set((yield* store.postpone(changes)).map(nameOf))
      for (const row of page) {
        if (ours.has(nameOf(row)) && needOf(row, now) !== "nothing") yield* wake(row)
      }
    }
  })

  const markOrphans = Effect.fnUntraced(function* (now: number) {
    const orphans = (yield* allDue(now - ORPHAN_AFTER)).filter(
      (row) => !own.includes(row.agent) && !row.setback?.stalled && needOf(row, now) === "slot"
    )
    for (const page of Arrays.chunksOf(orphans, PAGE_SIZE)) {
      const stall = (row: RunRow) => ({
        ...backedOff(row.setback, 0, now),
        stalled: `No server that has the agent ${row.agent} has taken the run up`
      })
      yield* store.postpone(page.map((row) => ({ row, setback: stall(row) })))
    }
  })

  let isFirst = true
  let orphansAt = (yield* Clock.currentTimeMillis) + ORPHAN_AFTER
  const once = Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis
    // A new process may have the settings that a run was waiting for, so it sits out no back-off that another began.
    const early = isFirst ? yield* allDue(now + LONGEST_BACKOFF, own) : []
    yield* wakeAll(
      early.filter((row) => row.setback && (row.setback.stalled !== null || needOf(row, now) === "slot")),
      now
    )
    isFirst = false
    yield* wakeAll(yield* allDue(now, own), now)
    if (now < orphansAt) return
    orphansAt = now + ORPHAN_AFTER
    yield* markOrphans(now)
  })

  return yield* once.pipe(
    Effect.catchAllCause((cause) => Effect.logWarning("Could not look for runs that are due", cause)),
    Effect.zipRight(Effect.sleep(interval)),
    Effect.forever
  )
})
