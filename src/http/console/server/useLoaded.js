import { useEffect, useRef, useState } from "preact/hooks"
import { messageOf } from "./api.js"
import { persist, sleep, untilVisible } from "./persist.js"

const POLL_MILLIS = 4_000
const GAP_MILLIS = 200

/**
 * Loads something, through any outage. It is loaded again on `refresh`, and every few seconds while `mayChange`.
 * @template A
 * @param {string} key What is loaded. Data is never given under another key than its own.
 * @param {(signal: AbortSignal, previous: A | undefined) => Promise<A>} load
 * @param {(data: A | undefined) => boolean} [mayChange]
 * @returns {{ data?: A, problem?: string, refresh: () => void }}
 */
export const useLoaded = (key, load, mayChange) => {
  const [state, setState] = useState(/** @type {{ key?: string, data?: A, problem?: string }} */ ({}))
  const latest = useRef({ load, wake: () => {} }).current
  latest.load = load

  /** @param {AbortSignal} signal */
  const keepLoaded = async (signal) => {
    /** @type {{ data?: A, problem?: string }} */
    let loaded = {}
    while (!signal.aborted) {
      const woken = new Promise((resolve) => {
        latest.wake = () => resolve(undefined)
      })
      loaded = await persist(() => latest.load(signal, loaded.data), signal).then(
        (data) => ({ data }),
        (error) => ({ problem: messageOf(error) })
      )
      if (signal.aborted) return
      setState({ key, ...loaded })
      await sleep(GAP_MILLIS)
      await (mayChange?.(loaded.data) ? Promise.race([woken, sleep(POLL_MILLIS).then(untilVisible)]) : woken)
    }
  }

  useEffect(() => {
    const wanted = new AbortController()
    keepLoaded(wanted.signal)
    return () => wanted.abort()
  }, [key])

  return { ...(state.key === key && state), refresh: () => latest.wake() }
}
