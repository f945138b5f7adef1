import * as Schema from "effect/Schema"
import { optionalText } from "../contract/fields.js"

export const GuardVerdict = Schema.Struct({
  /** An `answer` is the requester's to a question. */
  subject: Schema.Literal("task", "message", "answer", "output"),
  verdict: Schema.Literal("pass", "stop"),
  /** The name of the function that stopped the text. */
  guard: optionalText,
  reason: optionalText,
  messageId: optionalText
})
export type GuardVerdict = typeof GuardVerdict.Type
