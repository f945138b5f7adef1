import * as Schema from "effect/Schema"
import { Attachment } from "./Attachment.js"
import { Count, Id } from "./Identity.js"
import { Json, JsonObject } from "./Json.js"

/** `read` changes nothing, `idempotent` may be repeated with the same key, `write` starts at most once. */
export const EffectClass = Schema.Literal("read", "idempotent", "write")
export type EffectClass = typeof EffectClass.Type

export const ToolSpec = Schema.Struct({
  name: Schema.String,
  description: Schema.String,
  /** JSON Schema with an object at the root. */
  inputSchema: JsonObject,
  effect: EffectClass
})
export type ToolSpec = typeof ToolSpec.Type

export const specsOf = (tools: ReadonlyMap<string, { readonly spec: ToolSpec }>): Array<ToolSpec> =>
  Array.from(tools.values(), ({ spec }) => spec)

export const ToolResult = Schema.Union(
  Schema.Struct({
    status: Schema.Literal("completed"),
    output: Json,
    /** Images and files, which a model is shown as such. */
    attachments: Schema.optional(Schema.Array(Attachment)),
    /** Set when the output was over the size limit. It is then text that ends in a marker. */
    truncated: Schema.optional(Schema.Boolean),
    /** What `Policy.trusted` may rely on: the whole output, or only these values. */
    vouches: Schema.optional(Schema.Union(Schema.Literal(true), Schema.Array(Schema.String)))
  }),
  Schema.Struct({ status: Schema.Literal("denied"), reason: Schema.String }),
  Schema.Struct({ status: Schema.Literal("failed"), reason: Schema.String }),
  Schema.Struct({ status: Schema.Literal("uncertain"), reason: Schema.String })
)
export type ToolResult = typeof ToolResult.Type

/** A result as a model reads it. */
export const toolResultText = (result: ToolResult): string => {
  switch (result.status) {
    case "completed":
      return typeof result.output === "string" ? result.output : JSON.stringify(result.output)
    case "denied":
      return `Denied: ${result.reason}`
    case "failed":
      return `Error: ${result.reason}`
    case "uncertain":
      return `Unknown whether this took effect, so do not repeat it: ${result.reason}`
  }
}

/** Who may answer an ask, and until when. */
export const ApprovalTerms = Schema.Struct({
  /** The approver needs one of these. Anyone in the tenant may answer when it is absent. */
  roles: Schema.optional(Schema.Array(Id)),
  allowSelfApproval: Schema.Boolean,
  expiresAt: Schema.optional(Schema.String),
  /** How many different people have to approve. One when absent. */
  approvers: Schema.optional(Count),
  /** The fields of the input that an approver may change. */
  editable: Schema.optional(Schema.Array(Schema.String)),
  /** Roles that may answer as well, from so many milliseconds after the ask. */
  escalate: Schema.optional(Schema.Array(Schema.Struct({ after: Count, roles: Schema.Array(Id) })))
})
export type ApprovalTerms = typeof ApprovalTerms.Type

/** Why an ask, or its approval, no longer counts. */
export const VoidCause = Schema.Literal("expired", "tool_changed", "terms_changed", "invalid_edit")
export type VoidCause = typeof VoidCause.Type

export const PolicyDecision = Schema.Struct({
  verdict: Schema.Literal("allow", "deny", "ask"),
  /** The tool name that the rule is filed under, `default:<effect class>`, `quota:<name>` or `restored`. */
  rule: Schema.String,
  reason: Schema.optional(Schema.String)
})
export type PolicyDecision = typeof PolicyDecision.Type
