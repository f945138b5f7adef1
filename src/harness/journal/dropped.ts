import type { DataOf } from "../../contract/AgentEvent.js"
import type { Carrier } from "../../contract/Extension.js"
import type { Json } from "../../contract/Json.js"
import type { Message } from "../../contract/Message.js"

/** The native state that a run leaves behind when it moves to `provider`. */
export const droppedFor = (
  provider: string,
  messages: ReadonlyArray<Message>,
  reference: Json | undefined
): DataOf<"run.migrated">["dropped"] => {
  const counts = new Map<string, number>()
  const drop = (what: string): void => void counts.set(what, (counts.get(what) ?? 0) + 1)
  const dropExtensions = ({ extensions = [] }: Carrier): void => {
    for (const { schema } of extensions) drop(schema)
  }
  for (const message of messages) {
    if (message.role !== "assistant" || message.origin === provider) continue
    dropExtensions(message)
    for (const part of message.content) {
      if (part.type === "reasoning") drop("reasoning")
      dropExtensions(part)
    }
  }
  if (reference !== undefined) drop("resume reference")
  return Array.from(counts, ([what, count]) => ({ what, count }))
}
