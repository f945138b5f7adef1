import type { AgentEvent } from "../../../contract/AgentEvent.js"
import type { Message } from "../../../contract/Message.js"
import { withoutUnread } from "../../../messages/unread.js"
import type { Link } from "../engine/Link.js"
import type { World } from "../engine/World.js"
import type { Stored } from "./Stored.js"

const deliveredIn = (events: ReadonlyArray<AgentEvent>): Array<string> =>
  withoutUnread(events).flatMap(({ kind, data }) => (kind === "message.delivered" ? data.messageId : []))

/** A prompt holds each message that has been delivered once, and no other. */
export const checkPrompt = (world: World, link: Link, committed: number, prompt: ReadonlyArray<Message>): void => {
  const sent = [...link.earlier, link].flatMap(({ messages }) => messages)
  if (sent.length === 0) return
  const delivered = [...link.earlier.map(({ journal }) => journal), link.journal.slice(0, committed)].flatMap(
    deliveredIn
  )
  const shown = prompt.flatMap((message) =>
    message.role === "user" ? message.content.flatMap((part) => (part.type === "text" ? part.text : [])) : []
  )
  for (const message of sent) {
    const { text, messageId } = message
    const due = sent.filter((other) => other.text === text && delivered.includes(other.messageId)).length
    const times = shown.filter((other) => other === text).length
    world.demand(times === due, `the model was given message ${messageId} ${times} times, and not ${due}`)
    message.wasShown ||= times > 0
  }
}

export const checkMessages = (world: World, { link, events, outcome }: Stored): void => {
  const delivered = deliveredIn(events)
  const listed = (outcome?.undelivered ?? []).map(({ messageId }) => messageId)
  for (const { messageId, isAcknowledged, wasShown } of link.messages) {
    const times = [...delivered, ...listed].filter((id) => id === messageId).length
    world.demand(times <= 1, `message ${messageId} was delivered twice, or is also listed as undelivered`)
    world.demand(times > 0 || !isAcknowledged, `message ${messageId} was neither delivered nor listed as undelivered`)
    // A run that stops early may stop between the start of a model call and its request.
    if (outcome?.status === "succeeded" && delivered.includes(messageId))
      world.demand(wasShown, `message ${messageId} counts as delivered, and no model was given it`)
  }
}
