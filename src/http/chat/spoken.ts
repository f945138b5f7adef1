import type { AgentEvent } from "../../contract/AgentEvent.js"
import { withoutUnread } from "../../messages/unread.js"

// How a journal names the messages of a chat: the first in a label of the request, later ones by their `messageId`.

const MARK = "chat:"

export const marked = (clientId: string): string => MARK + clientId

/** Nothing for a message that did not come through a chat route. */
export const clientIdOf = (messageId: string | undefined): string | undefined =>
  messageId?.startsWith(MARK) ? messageId.slice(MARK.length) : undefined

/** `offset` is where the message begins in a task that holds earlier ones too. */
export const labelsOf = (clientId: string, offset: number): Record<string, string> => ({
  chatMessage: marked(clientId),
  ...(offset > 0 && { chatOffset: String(offset) })
})

/** Something that the user said in a run. */
export interface Spoken {
  readonly clientId: string | undefined
  readonly text: string
  readonly sequence: number
  isDelivered: boolean
}

export const BETWEEN_MESSAGES = "\n\n"

export const spokenIn = (events: ReadonlyArray<AgentEvent>): Array<Spoken> => {
  const spoken = new Map<string | number, Spoken>()
  for (const { kind, data, sequence } of withoutUnread(events)) {
    const add = (messageId: string | undefined, text: string, isDelivered: boolean): unknown =>
      spoken.set(messageId ?? sequence, { clientId: clientIdOf(messageId), text, sequence, isDelivered })
    if (kind === "run.started") {
      const { task, metadata } = data.request
      const offset = Number(metadata?.chatOffset) || 0
      if (offset > 0) add(undefined, task.slice(0, offset - BETWEEN_MESSAGES.length), true)
      add(metadata?.chatMessage ?? "", task.slice(offset), true)
    }
    if (kind === "message.received") add(data.messageId, data.text, false)
    if (kind === "wait.answered" && data.actorId && typeof data.output === "string")
      add(data.messageId, data.output, true)
    const delivered = kind === "message.delivered" && spoken.get(data.messageId)
    if (delivered) delivered.isDelivered = true
  }
  return [...spoken.values()]
}
