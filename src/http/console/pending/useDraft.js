import { useEffect, useState } from "preact/hooks"
import { STORAGE_KEY } from "../server/credential.js"

/** @typedef {{ reason?: string, note?: string, answer?: string, edits?: Record<string, string> }} Draft */

/**
 * What has been typed and not sent. It outlasts navigation and a reload, and is dropped when its entry closes.
 * @param {ReadonlyArray<string>} owner
 * @param {boolean} isClosed
 * @returns {[Draft, (change: Draft) => void]}
 */
export const useDraft = (owner, isClosed) => {
  const key = `${STORAGE_KEY} ${JSON.stringify(owner)}`
  const [draft, setDraft] = useState(() => /** @type {Draft} */ (JSON.parse(sessionStorage.getItem(key) ?? "{}")))
  useEffect(() => {
    if (isClosed) sessionStorage.removeItem(key)
  }, [isClosed])
  const change = (/** @type {Draft} */ changes) =>
    setDraft((before) => {
      const after = { ...before, ...changes }
      sessionStorage.setItem(key, JSON.stringify(after))
      return after
    })
  return [draft, change]
}
