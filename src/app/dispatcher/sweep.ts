import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { RunKey } from "../../contract/Identity.js"
import { type RunRow, RunStore } from "../../store/RunStore.js"
import { Catalogue } from "../Catalogue.js"

const PAGE_SIZE = 500
const LONGEST_BACKOFF = 300_000
/** With a long backlog, the sweeper rests this many times as long as it read. */
const REST_RATIO = 10

/** A run that was woken, and has been due at every sweep since. */
interface Woken {
  readonly length: number
  readonly backoff: number
  readonly notBefore: number
}

// A run that is recovered and abandoned over and over grows too, so only a new pause counts as progress.
const hasProgressed = (row: RunRow, woken: Woken): boolean => row.status !== "running" && row.length !== woken.length

/**
 * Calls `wake` for each run of the app's agents that is due: abandoned, expired, or answered from another process.
 * One that stays due is woken again ever more rarely. `wake` should hand the run over, and not wait for it.
 */
export const sweep = Effect.fnUntraced(function* (
  wake: (key: RunKey) => Effect.Effect<void>,
  interval: Duration.DurationInput
): Effect.fn.Return<never, never, RunStore | Catalogue> {
  const store = yield* RunStore
  const agents = (yield* Catalogue).agents.map(({ name }) => name)
  const pause = Duration.toMillis(interval)
  let woken = new Map<string, Woken>()

  // Stuck runs and one tenant's backlog come first in the order, so one page might never reach the others.
  const allDue = Effect.fnUntraced(function* (now: number) {
    const rows: Array<RunRow> = []
    while (true) {
      const page = yield* store.due({ now, agents, limit: PAGE_SIZE, after: rows.at(-1) })
      rows.push(...page)
      if (page.length < PAGE_SIZE) return rows
    }
  })

  const once = Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis
    const rows = yield* allDue(now)
    const readMillis = (yield* Clock.currentTimeMillis) - now
    const stillDue = new Map<string, Woken>()
    for (const row of rows) {
      const { tenantId, runId, length } = row
      const id = `${tenantId}\n${runId}`
      const known = woken.get(id)
      const stuck = known && !hasProgressed(row, known) ? known : undefined
      if (stuck && stuck.notBefore > now) {
        stillDue.set(id, stuck)
        continue
      }
      const backoff = Math.min(2 * (stuck?.backoff ?? pause), LONGEST_BACKOFF)
      stillDue.set(id, { length, backoff, notBefore: now + backoff })
      yield* wake({ tenantId, runId })
    }
    woken = stillDue
    return Math.max(pause, Math.min(readMillis * REST_RATIO, 10 * pause))
  })

  return yield* once.pipe(
    Effect.catchAllCause((cause) => Effect.as(Effect.logWarning("Could not look for runs that are due", cause), pause)),
    Effect.flatMap((rest) => Effect.sleep(rest)),
    Effect.forever
  )
})
