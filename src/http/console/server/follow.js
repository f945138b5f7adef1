import { createParser } from "eventsource-parser"
import { runPath, send } from "./api.js"
import { persist, sleep, untilVisible } from "./persist.js"

/** @import { EventSourceMessage } from "eventsource-parser" */
/** @import { DescribedEvent } from "../../eventStream.js" */

const RECONNECT_MILLIS = 1_000

/**
 * Reads one connection, and says whether the run has ended. `EventSource` cannot send a bearer token.
 * @param {Response} response
 * @param {(events: Array<DescribedEvent>) => void} onEvents
 */
const readEvents = async (response, onEvents) => {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader()
  if (response.status === 204 || reader === undefined) return true
  /** @type {Array<EventSourceMessage>} */
  const parsed = []
  const parser = createParser({ onEvent: (message) => parsed.push(message) })
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    parser.feed(read.value)
    const messages = parsed.splice(0)
    onEvents(messages.filter(({ id }) => id !== undefined).map(({ data }) => JSON.parse(data)))
    if (messages.some(({ event }) => event === "end")) return true
  }
  return false
}

/**
 * Gives each of a run's events once, across dropped connections, until the run ends or `signal` aborts.
 * @param {string} runId
 * @param {number} after
 * @param {AbortSignal} signal
 * @param {(events: Array<DescribedEvent>) => void} onEvents
 */
export const follow = async (runId, after, signal, onEvents) => {
  while (!signal.aborted) {
    await untilVisible()
    // A browser opens six connections to a host at most, so a tab in the background gives its own up.
    const hidden = new AbortController()
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal })
    const init = { headers: { "last-event-id": String(after) }, signal: AbortSignal.any([signal, hidden.signal]) }
    try {
      const response = await persist(() => send(`${runPath(runId)}/events?describe=true`, init), init.signal)
      const hasEnded = await readEvents(response, (events) => {
        after = events.at(-1)?.sequence ?? after
        if (events.length > 0 && !signal.aborted) onEvents(events)
      }).catch(() => false)
      if (hasEnded) return
    } catch (error) {
      if (!init.signal.aborted) throw error
    } finally {
      hidden.abort()
    }
    await sleep(RECONNECT_MILLIS)
  }
}
