import { MAX_TIMER_MILLIS } from "../contract/timers.js"
import { withShortError } from "../wire/errorBody.js"

interface Dispatcher {
  readonly isMockActive?: boolean | undefined
  dispatch(request: object, handler: object): boolean
}

/** Every copy of undici, Node's own included, keeps the process's dispatcher here. */
export const sharedDispatcher = (): Dispatcher => Reflect.get(globalThis, Symbol.for("undici.globalDispatcher.1"))

// An `Agent` of our own would go around the proxy or the mock that the application has set.
const dispatcher: Dispatcher = {
  get isMockActive() {
    return sharedDispatcher().isMockActive
  },
  dispatch: (request, handler) =>
    sharedDispatcher().dispatch({ ...request, headersTimeout: 0, bodyTimeout: 0 }, handler)
}

const patientFetch: typeof fetch = (url, init) =>
  fetch(url, { dispatcher, ...init } as RequestInit).then(withShortError)

/**
 * Settings for an SDK's constructor under which the harness's deadlines rule. Node's `fetch` gives up after 300
 * seconds of silence and the SDKs after ten minutes, yet a call that is not streamed is silent until it ends.
 */
export const patientClient = (options: {
  readonly stream?: boolean | undefined
}): { readonly fetch: typeof fetch; readonly timeout?: number } =>
  options.stream === false ? { fetch: patientFetch, timeout: MAX_TIMER_MILLIS } : { fetch: patientFetch }
