import { useEffect, useState } from "preact/hooks"
import { get, messageOf, runPath } from "../server/api.js"
import { follow } from "../server/follow.js"
import { useLoaded } from "../server/useLoaded.js"
import { isOpen } from "../ui/status.js"
import { loadRecords } from "./records.js"

/** @import { RunSnapshot } from "../../../index.js" */
/** @import { DescribedEvent } from "../../eventStream.js" */
/** @import { Records } from "./records.js" */

/** @typedef {{ run: RunSnapshot, records: Records }} Story */

/** @type {(runId: string, signal: AbortSignal, previous: Story | undefined) => Promise<Story>} */
const loadStory = async (runId, signal, previous) => {
  /** @type {RunSnapshot} */
  const run = await get(runPath(runId), signal)
  // The records are read second, so they explain whatever the run no longer waits for.
  return { run, records: await loadRecords(run, signal, previous?.records) }
}

/** That a run has stalled is no event, and a write that it left uncertain can be settled after its stream has ended. */
const mayChange = (/** @type {Story | undefined} */ story) =>
  story === undefined || isOpen(story.run) || story.run.pending.length > 0

/**
 * One run, live.
 * @param {string} runId
 */
export const useRun = (runId) => {
  const { data, problem, refresh } = useLoaded(runId, (signal, last) => loadStory(runId, signal, last), mayChange)
  const [events, setEvents] = useState(/** @type {ReadonlyArray<DescribedEvent>} */ ([]))
  const [eventsProblem, setEventsProblem] = useState(/** @type {string | undefined} */ (undefined))

  // An open run has one stream. An ended one is read again whenever it has grown.
  const stream = data && (isOpen(data.run) ? "open" : data.run.head.sequence)
  useEffect(() => {
    if (stream === undefined) return
    const wanted = new AbortController()
    setEventsProblem(undefined)
    follow(runId, events.length - 1, wanted.signal, (more) => {
      setEvents((known) => [...known, ...more.filter(({ sequence }) => sequence >= known.length)])
      refresh()
    }).catch((error) => setEventsProblem(messageOf(error)))
    return () => wanted.abort()
  }, [stream])

  return { story: data, problem, events, eventsProblem, refresh }
}
