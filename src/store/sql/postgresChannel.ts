import { randomUUID } from "node:crypto"
import type { Connections, Driver } from "./postgresConnections.js"

/** What processes tell each other. Each gets every message but its own. */
export type Message = ReadonlyArray<string>

export interface Channel {
  /** Never waits. It drops a message that is too long, or that finds too much before it. */
  readonly send: (message: Message) => void
  /** Sends what is waiting, or else makes sure that the server still answers. */
  readonly flush: () => void
  readonly isClosed: () => boolean
  readonly close: () => void
}

// A notification takes fewer than 8,000 bytes, with its sender and number.
const payloadBytes = 7_900
const maxWaitingBytes = 2_000_000
const batchMillis = 20
const answerMillis = 10_000

// Channels span a database, and stores in different schemas are strangers.
const channelName = "SELECT 'effect_harness_' || md5(current_schema())"

const messagesIn = (payload: string, self: string): ReadonlyArray<Message> => {
  try {
    const [sender, , ...messages] = JSON.parse(payload)
    return sender === self ? [] : messages.filter((message: unknown) => Array.isArray(message))
  } catch {
    return []
  }
}

/** One connection outside the pool that listens and notifies. Any fault closes it for good. */
export const openChannel = (connections: Connections, onMessage: (message: Message) => void): Channel => {
  const self = randomUUID()
  let driver: Driver | undefined
  let name: string | undefined
  let isClosed = false
  let isBusy = true
  let timer: NodeJS.Timeout | undefined
  let batches: Array<{ json: string; bytes: number }> = []
  let sent = 0

  const close = () => {
    isClosed = true
    clearTimeout(timer)
    void driver?.end()
    // A server that has gone silent would never answer the goodbye.
    driver?.connection.stream.destroy()
  }

  const schedule = () => {
    if (!isBusy && !isClosed && batches.length > 0) timer ??= setTimeout(flush, batchMillis)
  }

  const exchange = (work: Promise<unknown>) => {
    const deadline = setTimeout(close, answerMillis).unref()
    isBusy = true
    work.catch(close).then(() => {
      clearTimeout(deadline)
      isBusy = false
      schedule()
    })
  }

  const flush = () => {
    if (isBusy || isClosed || driver === undefined) return
    // The number keeps the server from taking two equal payloads for one.
    const payloads = batches.map(({ json }) => `["${self}",${sent++}${json}]`)
    clearTimeout(timer)
    timer = undefined
    batches = []
    exchange(driver.query({ text: "SELECT pg_notify($1, unnest($2::text[]))", values: [name, payloads] }))
  }

  const connect = async () => {
    const opened = await connections.another()
    if (isClosed) return
    driver = opened
    driver.on("error", close)
    driver.on("notification", ({ payload }) => messagesIn(payload, self).forEach(onMessage))
    await driver.connect()
    name = String((await driver.query({ text: channelName, rowMode: "array" })).rows[0]?.[0])
    await driver.query({ text: `LISTEN ${name}` })
  }

  exchange(connect())

  return {
    send: (message) => {
      const json = `,${JSON.stringify(message)}`
      const bytes = Buffer.byteLength(json)
      const last = batches.at(-1)
      if (last !== undefined && last.bytes + bytes <= payloadBytes) {
        last.json += json
        last.bytes += bytes
      } else if (bytes <= payloadBytes && batches.length * payloadBytes < maxWaitingBytes) batches.push({ json, bytes })
      schedule()
    },
    flush,
    isClosed: () => isClosed,
    close
  }
}
