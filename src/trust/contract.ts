import * as Schema from "effect/Schema"

/** A text that the model was given. */
export const Source = Schema.Struct({
  kind: Schema.Literal("instructions", "task", "message", "result", "edit"),
  runId: Schema.String,
  /** Who wrote a task, a message or an edit. */
  actorId: Schema.optional(Schema.String),
  tool: Schema.optional(Schema.String),
  callId: Schema.optional(Schema.String)
})
export type Source = typeof Source.Type

/** Where one value in a call's input came from. */
export const Origin = Schema.Struct({
  /** As the rule named it, such as `lines.account`. */
  path: Schema.String,
  value: Schema.String,
  trusted: Schema.Boolean,
  /** What vouches for a trusted value. For any other, the first few texts that hold it, which may be none. */
  sources: Schema.Array(Source)
})
export type Origin = typeof Origin.Type

export const Origins = Schema.Array(Origin)
export type Origins = typeof Origins.Type

/** Gives the origin of each value at a path of the call's input, or with `links` of each link in the text there. */
export type AskOrigins = (path: string, options?: { readonly links?: boolean | undefined }) => Origins

const describeSource = ({ kind, tool, actorId = "someone" }: Source): string => {
  switch (kind) {
    case "instructions":
      return "the instructions"
    case "result":
      return `the result of ${tool}`
    case "task":
      return `a task from ${actorId}`
    case "message":
      return `a message from ${actorId}`
    case "edit":
      return `an edit by ${actorId}`
  }
}

/** One sentence for an approver. The value in it may be a stranger's text. */
export const describeOrigin = ({ path, value, trusted, sources }: Origin): string => {
  const subject = `${path} ${JSON.stringify(value)}`
  const places = [...new Set(sources.map(describeSource))].join(" and ")
  if (trusted) return `${subject} comes from ${places}`
  return places ? `${subject} appears only in ${places}` : `${subject} has no known source`
}
