import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { Attachment } from "./Attachment.js"
import { Budget } from "./Budget.js"
import { Requirement } from "./Capability.js"
import { Id } from "./Identity.js"

const MAX_LABELS = 64
const MAX_LABEL_LENGTH = 4_096
const MAX_LIST_LENGTH = 256

const isLabels = (labels: unknown): labels is Readonly<Record<string, string>> =>
  // A Record would drop this key without a word.
  Predicate.isRecord(labels) && !Object.hasOwn(labels, "__proto__") && Object.values(labels).every(Predicate.isString)

const Metadata: Schema.Schema<Readonly<Record<string, string>>> = Schema.declare(isLabels, {
  title: "metadata",
  message: () => "Expected an object of strings, with no key named __proto__",
  jsonSchema: { type: "object", additionalProperties: { type: "string" } },
  arbitrary: () => (fc) => fc.dictionary(fc.constantFrom("a", "b"), fc.string())
})

/** Why a new request is too wide, if it is. It comes before the Schema, which would look at every member first. */
export const excessIn = (request: Partial<Record<keyof RunRequest, unknown>>): string | undefined => {
  for (const field of ["constraints", "roles", "attachments", "requires"] as const) {
    const list = request[field]
    if (Array.isArray(list) && list.length > MAX_LIST_LENGTH)
      return `${field} can have at most ${MAX_LIST_LENGTH} members`
  }
  const { metadata } = request
  if (!Predicate.isRecord(metadata)) return undefined
  const names = Object.keys(metadata)
  if (names.length > MAX_LABELS) return `metadata can have at most ${MAX_LABELS} labels`
  const isLong = (text: unknown): boolean => typeof text === "string" && text.length > MAX_LABEL_LENGTH
  return names.some((name) => isLong(name) || isLong(metadata[name]))
    ? `a label of metadata can have at most ${MAX_LABEL_LENGTH} characters`
    : undefined
}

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
  /** The session's last run, which this one takes the place of. Later prompts show only its writes. */
  replaces: Schema.optional(Id),
  /** Says that the task is the requester's own words, and not a ticket or an email. `Policy.trusted` then relies on it. */
  vouches: Schema.optional(Schema.Boolean),
  attachments: Schema.optional(Schema.Array(Attachment)),
  /** Can only tighten the agent's budget. */
  budget: Schema.optional(Budget),
  /** What this run needs of its provider, besides what the agent does. */
  requires: Schema.optional(Schema.Array(Requirement)),
  /** The caller's own labels, such as a ticket number. They are recorded, and the model does not see them. */
  metadata: Schema.optional(Metadata)
})
export type RunRequest = typeof RunRequest.Type
