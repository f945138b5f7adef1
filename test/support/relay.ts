import { once } from "node:events"
import { type AddressInfo, connect, createServer, type Socket } from "node:net"
import { onTestFinished } from "vitest"

export interface Fault {
  /** Strikes the first packet from a client that holds this text. */
  readonly at: string
  /** How many bytes at the end of that packet never arrive. Default: all. */
  readonly lose?: number
  /** Whether only that connection falls silent, or the client's whole machine. */
  readonly silences: "connection" | "machine"
}

/**
 * A link to a database on loopback that can fail as a network does: nothing arrives, not even a reset. What was sent
 * during a `cut` arrives late, on `heal`. It lasts until the test ends.
 */
export const startRelay = async (databaseUrl: string) => {
  const url = new URL(databaseUrl)
  const serverPort = Number(url.port)
  const sockets = new Set<Socket>()
  let delayed: Array<() => void> | undefined
  let armed: (Fault & { readonly struck: () => void }) | undefined
  let bytesSent = 0

  const cut = () => {
    delayed ??= []
  }

  const relay = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const server = connect({ port: serverPort, host: "127.0.0.1", noDelay: true })
    let isSilent = false
    const carry = (deliver: () => void) => isSilent || (delayed?.push(deliver) ?? deliver())
    for (const [from, to] of [
      [client, server],
      [server, client]
    ] as const) {
      sockets.add(from)
      for (const ending of ["end", "error"]) from.on(ending, () => carry(() => to.end()))
    }
    server.on("data", (bytes) => carry(() => client.write(bytes)))
    client.on("data", (bytes) => {
      bytesSent += bytes.length
      if (armed === undefined || !bytes.includes(armed.at)) return carry(() => server.write(bytes))
      const { lose = bytes.length, silences, struck } = armed
      armed = undefined
      isSilent = true
      if (silences === "machine") cut()
      server.write(bytes.subarray(0, bytes.length - lose), struck)
    })
  }).listen(0, "127.0.0.1")
  await once(relay, "listening")
  url.port = String((relay.address() as AddressInfo).port)

  /** Resets every connection, and refuses new ones. */
  const close = () => {
    relay.close()
    for (const socket of sockets) socket.destroy()
  }
  onTestFinished(close)

  return {
    url: url.href,
    cut,
    close,
    heal: () => {
      const late = delayed ?? []
      delayed = undefined
      for (const deliver of late) deliver()
    },
    /** Resolves once the fault has struck. */
    arm: (fault: Fault) =>
      new Promise<void>((resolve) => {
        armed = { ...fault, struck: () => resolve() }
      }),
    bytesSent: () => bytesSent
  }
}

export type Relay = Awaited<ReturnType<typeof startRelay>>
