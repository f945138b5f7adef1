import * as Schema from "effect/Schema"

/** A server whose tools could not be had. */
export class McpError extends Schema.TaggedError<McpError>()("McpError", {
  /** "connection": it did not start or answer. "tools": its list, or an option that names a tool, is at fault. */
  reason: Schema.Literal("connection", "tools"),
  message: Schema.String
}) {}
