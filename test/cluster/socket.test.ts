import { once } from "node:events"
import { connect } from "node:net"
import { SocketServer, type TcpAddress } from "@effect/platform/SocketServer"
import { Effect, Fiber, ManagedRuntime } from "effect"
import { expect, it, onTestFinished } from "vitest"
import { layerSocket } from "../../src/cluster/socket.js"

const listening = async () => {
  const runtime = ManagedRuntime.make(layerSocket({ listenHost: "127.0.0.1", port: 0 }))
  const server = await runtime.runPromise(SocketServer)
  const echo = server.run((socket) => Effect.scoped(Effect.flatMap(socket.writer, (write) => socket.run(write))))

  /** Calls as a runner would, and never closes its own side. Gives the answer, or says that there was none. */
  const call = () => {
    const peer = connect({ host: "127.0.0.1", port: (server.address as TcpAddress).port, allowHalfOpen: true })
    onTestFinished(() => void peer.destroy())
    peer.write("ping")
    return Promise.race([once(peer, "data").then(String), once(peer, "end").then(() => "hung up")]).catch(
      () => "hung up"
    )
  }
  return { call, serve: () => runtime.runFork(echo), close: () => runtime.dispose() }
}

it("hangs up on a runner that calls after the engine has stopped, so that shutdown ends", async () => {
  const { call, serve, close } = await listening()
  const serving = serve()
  expect(await call()).toBe("ping")
  await Effect.runPromise(Fiber.interrupt(serving))
  expect(await call()).toBe("hung up")
  await close()
})

it("hangs up on a runner that calls before the engine serves, and answers once it does", async () => {
  const { call, serve, close } = await listening()
  expect(await call()).toBe("hung up")
  const serving = serve()
  expect(await call()).toBe("ping")
  await Effect.runPromise(Fiber.interrupt(serving))
  await close()
})
