import { shared } from "../ui/shared.js"

// Kept for this tab only, and never in a cookie, so no other site can make the browser send it.
export const STORAGE_KEY = `effect-harness:${location.pathname}`

/** The token, or else why the last one was dropped. */
export const signIn = shared(
  /** @type {{ token?: string, problem?: string }} */ ({ token: sessionStorage.getItem(STORAGE_KEY) ?? undefined })
)

export const credential = {
  get: () => signIn.get().token,
  /** @param {string} token */
  set: (token) => {
    sessionStorage.setItem(STORAGE_KEY, token)
    signIn.set({ token })
  },
  /** @param {string} [problem] */
  clear: (problem) => {
    sessionStorage.removeItem(STORAGE_KEY)
    signIn.set({ problem })
  }
}

/** Also forgets what was typed and not sent, which a credential that merely lapses leaves for the next sign-in. */
export const signOut = () => {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(`${STORAGE_KEY} `)) sessionStorage.removeItem(key)
  credential.clear()
}
