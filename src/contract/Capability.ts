import * as Schema from "effect/Schema"

/** What a `ModelCall` can express, and so what every provider here has. */
export const modelCapabilities = [
  "tools",
  "parallel_tool_calls",
  "parallel_approvals",
  "streaming",
  "structured_output",
  "images",
  "files",
  "usage",
  "reasoning",
  "history"
] as const

/** The capabilities that the library itself gives a meaning to. A provider may declare others. */
export const knownCapabilities = [
  ...modelCapabilities,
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

/**
 * What an agent or a request needs of its provider: a capability, a provider's own under a name with a dot or a colon
 * in it, or an extension at a version, as its definition or as `schema@version`.
 */
export type Requirement =
  | (typeof knownCapabilities)[number]
  | `${string}${"." | ":"}${string}`
  | `${string}@${number}`
  | { readonly schema: string; readonly version: number }

const Name = Schema.declare((name): name is Extract<Requirement, string> => typeof name === "string" && name !== "", {
  title: "capability",
  jsonSchema: { type: "string" },
  arbitrary: () => (fc) => fc.constantFrom(...knownCapabilities)
})

export const Requirement: Schema.Schema<Requirement> = Schema.Union(
  Name,
  Schema.Struct({ schema: Schema.NonEmptyString, version: Schema.Int })
)

export const nameOf = (requirement: Requirement): Extract<Requirement, string> =>
  typeof requirement === "string" ? requirement : `${requirement.schema}@${requirement.version}`

/** Whether a provider has a capability, or writes an extension at a version. */
export const meets = ({ capabilities, extensions }: CapabilityManifest, need: string): boolean =>
  capabilities.includes(need) || Object.entries(extensions).some(([schema, version]) => `${schema}@${version}` === need)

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
