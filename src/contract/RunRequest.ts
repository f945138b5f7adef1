import * as Schema from "effect/Schema"
import { Attachment } from "./Attachment.js"
import { Budget } from "./Budget.js"
import { Requirement } from "./Capability.js"
import { Id } from "./Identity.js"

const Labels = Schema.Record({ key: Schema.String, value: Schema.String })

// A Record would drop this key without a word.
const Metadata: Schema.Schema<typeof Labels.Type> = Schema.declare(
  (labels): labels is typeof Labels.Type => Schema.is(Labels)(labels) && !Object.hasOwn(labels, "__proto__"),
  {
    title: "metadata",
    message: () => "Expected an object of strings, with no key named __proto__",
    jsonSchema: { type: "object", additionalProperties: { type: "string" } },
    arbitrary: () => (fc) => fc.dictionary(fc.constantFrom("a", "b"), fc.string())
  }
)

export const RunRequest = Schema.Struct({
  runId: Id,
  tenantId: Id,
  actorId: Id,
  task: Schema.String,
  /** Added to the instructions as text. Only policy enforces anything. */
  constraints: Schema.optional(Schema.Union(Schema.String, Schema.Array(Schema.String))),
  roles: Schema.optional(Schema.Array(Id)),
  sessionId: Schema.optional(Id),
  /** Joins the session of that id which the whole tenant shares. Without it, the session is the actor's own. */
  sharedSession: Schema.optional(Schema.Boolean),
  attachments: Schema.optional(Schema.Array(Attachment)),
  /** Can only tighten the agent's budget. */
  budget: Schema.optional(Budget),
  /** What this run needs of its provider, besides what the agent does. */
  requires: Schema.optional(Schema.Array(Requirement)),
  /** The caller's own labels, such as a ticket number. They are recorded, and the model does not see them. */
  metadata: Schema.optional(Metadata)
})
export type RunRequest = typeof RunRequest.Type
