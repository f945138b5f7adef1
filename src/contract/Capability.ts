import * as Schema from "effect/Schema"

/** The capabilities that the library itself gives a meaning to. A provider may declare others. */
export const knownCapabilities = [
  "tools",
  "parallel_tool_calls",
  "parallel_approvals",
  "streaming",
  "structured_output",
  "images",
  "files",
  "usage",
  "reasoning",
  "history",
  "prompt_caching",
  "hosted_tools",
  "server_sessions",
  "deferred_calls",
  "native_tool_gating",
  "hosted_tool_gating",
  "handoffs",
  "subagents",
  "subagent_approvals"
] as const

export type Capability = (typeof knownCapabilities)[number] | (string & {})

export const CapabilityManifest = Schema.Struct({
  manifestVersion: Schema.Literal(1),
  /** Runs resume freely between providers of the same name. Any other needs `migrate: true`. */
  provider: Schema.NonEmptyString,
  /** What the app calls this provider, where the run was started or moved through one. The app sets it. */
  nameInApp: Schema.optional(Schema.String),
  adapterVersion: Schema.String,
  capabilities: Schema.Array(Schema.String),
  /** The version that the provider writes, by extension schema. */
  extensions: Schema.Record({ key: Schema.String, value: Schema.Int })
})
export type CapabilityManifest = typeof CapabilityManifest.Type
