import { shared } from "../ui/shared.js"
import { ApiError } from "./api.js"

const RETRY_MILLIS = 1_500
const PASSING_STATUSES = [0, 408, 429, 502, 503, 504]

/** The last failure of each request that is being tried again. */
export const outages = shared(/** @type {ReadonlyArray<ApiError>} */ ([]))

/** @type {(millis: number) => Promise<void>} */
export const sleep = (millis) => new Promise((resolve) => setTimeout(resolve, millis))

export const untilVisible = () =>
  document.hidden && new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }))

/**
 * Tries until the server gives an answer that would be the same next time, or `signal` aborts.
 * @template A
 * @param {() => Promise<A>} attempt
 * @param {AbortSignal} signal
 * @param {() => void} [onRetry]
 */
export const persist = async (attempt, signal, onRetry) => {
  /** @type {ApiError | undefined} */
  let failure
  const others = () => outages.get().filter((each) => each !== failure)
  try {
    while (true) {
      signal.throwIfAborted()
      try {
        return await attempt()
      } catch (error) {
        if (signal.aborted || !(error instanceof ApiError && PASSING_STATUSES.includes(error.status))) throw error
        outages.set([...others(), error])
        failure = error
        onRetry?.()
        await sleep(RETRY_MILLIS)
      }
    }
  } finally {
    if (failure) outages.set(others())
  }
}
