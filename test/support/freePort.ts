import { once } from "node:events"
import { type AddressInfo, createServer } from "node:net"

/** For a server that cannot be told to pick its own. */
export const freePort = async (): Promise<number> => {
  const probe = createServer().listen(0, "127.0.0.1")
  await once(probe, "listening")
  const { port } = probe.address() as AddressInfo
  await once(probe.close(), "close")
  return port
}
