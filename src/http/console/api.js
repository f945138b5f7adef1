/** @import { DescribedEvent } from "../eventStream.js" */

// Kept for this tab only, and never in a cookie, so no other site can make the browser send it.
const STORAGE_KEY = `effect-harness:${location.pathname}`
const RETRY_MILLIS = 1_500

export class ApiError extends Error {
  /**
   * @param {number} status 0 when the server did not answer.
   * @param {string} message
   */
  constructor(status, message) {
    super(message)
    this.status = status
  }
}

/** Tells of `expired` when the server stops accepting the credential. */
export const credential = Object.assign(new EventTarget(), {
  get: () => sessionStorage.getItem(STORAGE_KEY),
  set: (/** @type {string} */ token) => sessionStorage.setItem(STORAGE_KEY, token),
  clear: () => sessionStorage.removeItem(STORAGE_KEY)
})

/**
 * @param {string} path
 * @param {RequestInit} [init]
 */
const send = async (path, init) => {
  const token = credential.get()
  const headers = { authorization: `Bearer ${token}`, ...init?.headers }
  const response = await fetch(`v1/${path}`, { ...init, headers }).catch(() => {
    throw new ApiError(0, "The server is not answering")
  })
  if (response.ok) return response
  const { message = `The server answered ${response.status}` } = await response.json().catch(() => ({}))
  if (response.status === 401 && token === credential.get()) {
    credential.dispatchEvent(new CustomEvent("expired", { detail: message }))
  }
  throw new ApiError(response.status, message)
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export const get = async (path, signal) => (await send(path, { signal })).json()

/**
 * @param {string} path
 * @param {object} body
 */
export const post = (path, body) =>
  send(path, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) })

/** @param {string} runId */
export const runPath = (runId) => `runs/${encodeURIComponent(runId)}`

/** @param {number} millis */
export const sleep = (millis) => new Promise((resolve) => setTimeout(resolve, millis))

export const untilVisible = () =>
  document.hidden && new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }))

/**
 * Reads one connection, and says whether the run has ended. `EventSource` cannot send a bearer token.
 * @param {Response} response
 * @param {(events: Array<DescribedEvent>) => void} onEvents
 */
const readEvents = async (response, onEvents) => {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader()
  if (response.status === 204 || reader === undefined) return true
  let unfinished = ""
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const frames = (unfinished + read.value).split("\n\n")
    unfinished = frames.pop() ?? ""
    const numbered = frames.filter((frame) => frame.startsWith("id: "))
    onEvents(numbered.map((frame) => JSON.parse(frame.slice(frame.indexOf("\ndata: ") + "\ndata: ".length))))
    if (frames.some((frame) => frame.startsWith("event: end"))) return true
  }
  return false
}

/**
 * Gives each of a run's events once, across dropped connections, until the run ends or `signal` aborts.
 * @param {string} runId
 * @param {number} after
 * @param {AbortSignal} signal
 * @param {{ onEvents: (events: Array<DescribedEvent>) => void, onConnected: (connected: boolean) => void }} listener
 */
export const follow = async (runId, after, signal, { onEvents, onConnected }) => {
  while (!signal.aborted) {
    await untilVisible()
    // A browser opens six connections to a host at most, so a tab in the background gives its own up.
    const hidden = new AbortController()
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal })
    try {
      const headers = { "last-event-id": String(after) }
      const response = await send(`${runPath(runId)}/events?describe=true`, {
        headers,
        signal: AbortSignal.any([signal, hidden.signal])
      })
      onConnected(true)
      const ended = await readEvents(response, (events) => {
        after = events.at(-1)?.sequence ?? after
        if (events.length > 0) onEvents(events)
      })
      if (ended) return
    } catch (error) {
      if (error instanceof ApiError && [400, 401, 403, 404, 500].includes(error.status)) throw error
    } finally {
      hidden.abort()
    }
    onConnected(false)
    await sleep(RETRY_MILLIS)
  }
}
