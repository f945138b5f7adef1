import * as Schema from "effect/Schema"
import { Count } from "./Identity.js"
import { Extensions } from "./Message.js"

/** The Schema of one kind of journal entry. */
export const event = <Kind extends string, Fields extends Schema.Struct.Fields>(kind: Kind, data: Fields) =>
  Schema.Struct({
    runId: Schema.String,
    sequence: Count,
    kind: Schema.Literal(kind),
    /** ISO 8601, from the Clock. */
    occurredAt: Schema.String,
    data: Schema.Struct(data),
    extensions: Extensions
  })
