import { credential } from "./credential.js"

const PATIENCE_MILLIS = 20_000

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

/** @returns {never} */
const unanswered = () => {
  throw new ApiError(0, "The server is not answering")
}

/**
 * @param {string} path
 * @param {RequestInit} init
 */
export const send = async (path, init) => {
  const token = credential.get()
  const headers = { authorization: `Bearer ${token}`, ...init.headers }
  const response = await fetch(`v1/${path}`, { ...init, headers }).catch(unanswered)
  if (response.ok) return response
  const { message = `The server answered ${response.status}` } = await response.json().catch(() => ({}))
  if (response.status === 401 && token === credential.get()) credential.clear(message)
  throw new ApiError(response.status, message)
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {RequestInit} [init]
 * @returns {Promise<any>}
 */
const exchange = async (path, signal, init) => {
  const response = await send(path, {
    ...init,
    signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MILLIS)])
  })
  return response.status === 204 ? undefined : response.json().catch(unanswered)
}

/** @type {(path: string, signal: AbortSignal) => Promise<any>} */
export const get = exchange

/** @type {(path: string, body: object, signal: AbortSignal) => Promise<any>} */
export const post = (path, body, signal) =>
  exchange(path, signal, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body)
  })

/** @param {string} runId */
export const runPath = (runId) => `runs/${encodeURIComponent(runId)}`

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error))
