import { Agent, type Dispatcher, getGlobalDispatcher, setGlobalDispatcher } from "@effect/platform-node/Undici"
import { Effect } from "effect"

/** A `fetch` that sends every request to this server, whatever host it names. */
export const fetchingFrom =
  (server: string): typeof fetch =>
  (url, init) =>
    fetch(server + new URL(String(url)).pathname, init)

/** Until the scope closes, every request of the process's `fetch` is rewritten before a connection is made. */
export const withDispatcher = (rewrite: (request: Dispatcher.DispatchOptions) => Dispatcher.DispatchOptions) =>
  Effect.acquireRelease(
    Effect.sync(() => {
      const [before, agent] = [getGlobalDispatcher(), new Agent()]
      setGlobalDispatcher(agent.compose((dispatch) => (request, handler) => dispatch(rewrite(request), handler)))
      return { before, agent }
    }),
    ({ before, agent }) =>
      Effect.promise(() => {
        setGlobalDispatcher(before)
        return agent.destroy()
      })
  )
