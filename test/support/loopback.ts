import { once } from "node:events"
import type { Server } from "node:http"
import type { AddressInfo } from "node:net"
import { onTestFinished } from "vitest"

/** Listens on a free loopback port until the current test ends, and gives the URL. */
export const listenForTest = async (server: Server): Promise<string> => {
  onTestFinished(() => server.close().closeAllConnections())
  await once(server.listen(0, "127.0.0.1"), "listening")
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`
}
