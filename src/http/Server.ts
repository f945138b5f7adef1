import * as Http from "node:http"
import type { AddressInfo } from "node:net"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import type { ConfigError } from "effect/ConfigError"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import { type Configurable, configOf } from "../contract/configurable.js"
import { describeError } from "../contract/describe.js"
import { untracedCallbacks } from "./callbacks.js"
import type { Needs } from "./handlers.js"
import { makeApp } from "./httpApp.js"
import type { AppOptions } from "./settings.js"

export { layerHandlers } from "./hostApi.js"
export { makeApp } from "./httpApp.js"
export type { AppOptions } from "./settings.js"

export interface Options extends AppOptions {
  /** Default: 127.0.0.1. The server speaks plain HTTP, so put TLS in front of any other. */
  readonly host?: string | undefined
  /** Default: 8787. With 0, any free port. */
  readonly port?: number | undefined
}

export class Server extends Context.Tag("effect-harness/http/Server")<Server, { readonly url: string }>() {}

export class ListenError extends Schema.TaggedError<ListenError>()("ListenError", { message: Schema.String }) {}

const REQUEST_GRACE = "5 seconds"

const listen = (server: Http.Server, host: string, port: number): Effect.Effect<string, ListenError> =>
  Effect.tryPromise({
    try: () => new Promise<void>((resolve, reject) => server.once("error", reject).listen({ host, port }, resolve)),
    catch: (error) => new ListenError({ message: `Could not listen on ${host}, port ${port}: ${describeError(error)}` })
  }).pipe(
    Effect.map(() => {
      const { address, family, port } = server.address() as AddressInfo
      return `http://${family === "IPv6" ? `[${address}]` : address}:${port}`
    })
  )

/** Gives an Effect that waits until no request is being answered. */
const trackRequests = (server: Http.Server): Effect.Effect<void> => {
  const idle = Effect.unsafeMakeLatch(true)
  let answering = 0
  server.on("request", (_, response) => {
    answering++
    idle.unsafeClose()
    response.once("close", () => --answering === 0 && idle.unsafeOpen())
  })
  return idle.await
}

/**
 * Serves the API and the console. On shutdown it stops listening, ends the event streams and lets open requests
 * finish; the dispatcher under it drains after that. Throws `InvalidDefinition` on an option that is not usable.
 */
export const layer = (options: Options = {}): Layer.Layer<Server, ListenError, Needs> => {
  const app = makeApp(options)
  return Layer.scoped(
    Server,
    Effect.gen(function* () {
      const server = Http.createServer()
      const answered = trackRequests(server)
      const appScope = yield* Effect.acquireRelease(Scope.make(), (scope) =>
        Effect.gen(function* () {
          server.close()
          yield* Scope.close(scope, Exit.void)
          yield* Effect.timeoutOption(Effect.interruptible(answered), REQUEST_GRACE)
          server.closeAllConnections()
        })
      )
      const handler = NodeHttpServer.makeHandler(yield* Scope.extend(app, appScope))
      server.on("request", yield* untracedCallbacks(handler))
      // An empty host, as from an unset variable, would mean every interface.
      return { url: yield* listen(server, options.host || "127.0.0.1", options.port ?? 8787) }
    })
  )
}

/** As `layer`, and any option may be a `Config`. */
export const layerConfig = (options: Configurable<Options>): Layer.Layer<Server, ListenError | ConfigError, Needs> =>
  Layer.unwrapEffect(Effect.map(configOf(options), layer))
