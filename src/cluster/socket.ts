import { SocketServer } from "@effect/platform/SocketServer"
import { NetSocket } from "@effect/platform-node/NodeSocket"
import * as NodeSocketServer from "@effect/platform-node/NodeSocketServer"
import * as Effect from "effect/Effect"
import * as FiberHandle from "effect/FiberHandle"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { ListenError } from "./errors.js"
import type { Settings } from "./settings.js"
import { describeFault } from "./storage.js"

const hangUp = () =>
  Effect.map(
    Effect.serviceOption(NetSocket),
    Option.map((connection) => connection.destroy())
  )

/**
 * Listens for other runners, and hangs up on them while the engine is not serving. The library would park such a
 * connection unread: a reset on it ends the process, and closing the server waits for it for ever.
 */
export const layerSocket = ({
  listenHost: host,
  port
}: Pick<Settings, "listenHost" | "port">): Layer.Layer<SocketServer, ListenError> =>
  Effect.gen(function* () {
    // Made first, so that it outlives the server.
    const fallback = yield* FiberHandle.make()
    const server = yield* NodeSocketServer.make({ host, port })
    // A later `run` takes the connections over, and gives them back when it ends.
    yield* FiberHandle.run(fallback, Effect.interruptible(server.run(hangUp)))
    return server
  }).pipe(
    Effect.mapError(
      (error) =>
        new ListenError({ message: `Could not listen for runners on ${host}, port ${port}: ${describeFault(error)}` })
    ),
    Layer.scoped(SocketServer)
  )
