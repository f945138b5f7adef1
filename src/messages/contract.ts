import { event } from "../contract/event.js"
import { text } from "../contract/fields.js"

export const messageEvents = [
  event("message.received", { messageId: text, actorId: text, text }),
  /** Fixes the message's place in the transcript. */
  event("message.delivered", { messageId: text })
] as const

/** A message that the model has not been given. */
export interface Undelivered {
  readonly messageId: string
  readonly text: string
  readonly passed?: boolean | undefined
  /** Why a guard stopped it. */
  readonly stopped?: string | undefined
}
