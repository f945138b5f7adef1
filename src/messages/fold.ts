import type { EventOf } from "../contract/AgentEvent.js"
import type { Change, State } from "../lifecycle/State.js"

export const advanceMessages = (
  { undelivered }: State,
  { kind, data }: EventOf<"message.received" | "message.delivered">
): Change => {
  const { messageId } = data
  const known = undelivered.find((message) => message.messageId === messageId)
  if (kind === "message.received")
    return known
      ? `message ${messageId} waits already`
      : { undelivered: [...undelivered, { messageId, text: data.text }] }
  if (known === undefined || known.stopped !== undefined) return `no message ${messageId} waits`
  return { undelivered: undelivered.filter((message) => message !== known) }
}
