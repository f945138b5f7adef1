import * as Schema from "effect/Schema"
import { event } from "../contract/event.js"
import { call, optionalText, optionalTexts, text } from "../contract/fields.js"
import { Json, JsonObject } from "../contract/Json.js"

const wait = { ...call, pendingId: text }

export const waitEvents = [
  /** Shares the append of `tool.started`, so that a callback which comes at once finds it. */
  event("wait.opened", {
    ...wait,
    kind: Schema.Literal("question", "callback"),
    asked: Schema.optional(Schema.Struct({ question: text, choices: optionalTexts })),
    tokenHash: optionalText,
    /** What a callback's output has to fit, as far as JSON Schema can say. */
    outputSchema: Schema.optional(JsonObject),
    expiresAt: optionalText
  }),
  /** The tool's `start` has returned. */
  event("wait.began", wait),
  /** A callback has no actor. */
  event("wait.answered", { ...wait, output: Json, actorId: optionalText, messageId: optionalText }),
  /** The answer did not fit, and the call waits for another. */
  event("wait.reopened", { ...wait, reason: text }),
  event("wait.expired", wait)
] as const
