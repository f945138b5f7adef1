import { announce, makeWatchers, type Watchers } from "../watchers.js"
import type { Database, Rows } from "./Database.js"
import { changedLengths, isStorable } from "./queries.js"

/**
 * Watchers that also hear of other processes' changes: one query for all watched runs, on real time, and only while
 * something is watched.
 */
export const makePollingWatchers = (
  database: Pick<Database, "dialect" | "read">,
  intervalMillis: number
): Watchers & { readonly stop: () => void } => {
  let timer: NodeJS.Timeout | undefined
  let isPolling = false
  let isStopped = false

  const schedule = () => {
    clearTimeout(timer)
    timer = isStopped || isPolling || watchers.runs.size === 0 ? undefined : setTimeout(poll, intervalMillis)
  }

  const poll = async () => {
    isPolling = true
    const watched = [...watchers.runs.values()].filter(({ key }) => isStorable(key.tenantId) && isStorable(key.runId))
    const revisions = watched.map((run) => run.revision)
    // A failed poll misses nothing: the next one compares with the same lengths.
    const changes = await database.read(changedLengths(database.dialect, watched)).catch((): Rows => [])
    for (const [place, length] of changes) {
      const run = watched[Number(place)]
      if (run !== undefined && run.revision === revisions[Number(place)]) announce(run, Number(length))
    }
    isPolling = false
    schedule()
  }

  const watchers = makeWatchers(schedule)

  return {
    ...watchers,
    stop: () => {
      isStopped = true
      schedule()
    }
  }
}
