import type { Audience, Relay } from "../bus.js"
import { getOrSet } from "../getOrSet.js"
import { type Channel, type Message, openChannel } from "./postgresChannel.js"
import type { Connections } from "./postgresConnections.js"

const tickMillis = 1_000
const ticksPerRenewal = 5
const ticksWanted = 3 * ticksPerRenewal
const ticksIdle = 60
const maxKeptCharacters = 500_000

/**
 * Carries published texts by NOTIFY. Listeners keep saying which topics they want, and only those are sent, so a run
 * that no other process listens to costs the database nothing. It runs on real time, and only while it is used.
 */
export const makeRelay = (connections: Connections, audience: Audience): Relay => {
  /** Each topic that another process wants, and the tick at which that lapses. */
  const wanted = new Map<string, number>()
  // The last second or two of what nobody wanted, for a listener whose word is still on its way.
  let kept = new Map<string, Array<string>>()
  let keptBefore = new Map<string, Array<string>>()
  let keptCharacters = 0
  let channel: Channel | undefined
  let timer: NodeJS.Timeout | undefined
  let now = 0
  let usedAt = 0
  let isStopped = false

  const forgetOldest = () => {
    keptBefore = kept
    kept = new Map()
    keptCharacters = 0
  }

  const announce = () => {
    for (const topic of audience.topics()) channel?.send(["want", topic])
  }

  const onMessage = ([kind, topic = "", text]: Message) => {
    if (kind === "text") audience.hear(topic, String(text))
    else if (kind === "hello") announce()
    else if (kind === "want") {
      wanted.set(topic, now + ticksWanted)
      for (const texts of [keptBefore, kept]) {
        for (const missed of texts.get(topic) ?? []) channel?.send(["text", topic, missed])
        texts.delete(topic)
      }
    }
  }

  const connect = () => {
    channel = openChannel(connections, onMessage)
    channel.send(["hello"])
    announce()
  }

  const rest = () => {
    clearInterval(timer)
    channel?.close()
    timer = channel = undefined
  }

  const tick = () => {
    now++
    forgetOldest()
    for (const [topic, until] of wanted) if (until <= now) wanted.delete(topic)
    if (!audience.topics().next().done) usedAt = now
    if (now - usedAt > ticksIdle) rest()
    else if (channel?.isClosed()) connect()
    else if (now % ticksPerRenewal === 0) {
      announce()
      channel?.flush()
    }
  }

  const use = () => {
    usedAt = now
    if (timer !== undefined || isStopped) return
    timer = setInterval(tick, tickMillis).unref()
    connect()
  }

  return {
    send: (topic, text) => {
      use()
      if (wanted.has(topic)) return channel?.send(["text", topic, text])
      getOrSet(kept, topic, () => []).push(text)
      keptCharacters += text.length
      if (keptCharacters > maxKeptCharacters) forgetOldest()
    },
    want: (topic) => {
      use()
      channel?.send(["want", topic])
    },
    stop: () => {
      isStopped = true
      rest()
    }
  }
}
