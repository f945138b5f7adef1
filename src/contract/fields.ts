import * as Schema from "effect/Schema"

export const text = Schema.String
export const optionalText = Schema.optional(Schema.String)
export const optionalTexts = Schema.optional(Schema.Array(Schema.String))
export const flag = Schema.optional(Schema.Boolean)

/** `callId` is the harness's own, and is unique within the run. */
export const call = { callId: text, tool: text }
