import * as Schema from "effect/Schema"
import * as Extension from "../../contract/Extension.js"
import { JsonObject } from "../../contract/Json.js"

const OptionalString = Schema.optional(Schema.String)

export interface Session {
  /** The SDK's id. It stays the same over pauses, and over the runs of a harness session. */
  readonly sessionId: string
}

/** On the event that pauses or completes a run, and so in an outcome's `providerMetadata`. */
export const session: Extension.Definition<Session> = Extension.define({
  schema: "claude-agent.session",
  version: 1,
  data: Schema.Struct({ sessionId: Schema.String })
})

export interface Trace {
  /** In the SDK's words: "main", "subagent", or a task of its own such as "compaction". */
  readonly purpose: string
  readonly sessionId?: string | undefined
  /** `prompt.id` in the SDK's own telemetry. */
  readonly promptId?: string | undefined
  /** The subagent that made the call. */
  readonly agentId?: string | undefined
}

/** On `model.completed` and `model.failed`: who made the call, and why. */
export const trace: Extension.Definition<Trace> = Extension.define({
  schema: "claude-agent.trace",
  version: 1,
  data: Schema.Struct({
    purpose: Schema.String,
    sessionId: OptionalString,
    promptId: OptionalString,
    agentId: OptionalString
  })
})

export interface Subagent {
  readonly agentId: string
  /** Its key in `subagents`. */
  readonly name: string
  /** The provider's id for the `Agent` call that started it. */
  readonly toolUseId?: string | undefined
  readonly status: "started" | "completed" | "failed" | "stopped"
}

/** On `provider.noted`: a subagent has started or ended. */
export const subagent: Extension.Definition<Subagent> = Extension.define({
  schema: "claude-agent.subagent",
  version: 1,
  data: Schema.Struct({
    agentId: Schema.String,
    name: Schema.String,
    toolUseId: OptionalString,
    status: Schema.Literal("started", "completed", "failed", "stopped")
  })
})

export interface BuiltInTool {
  readonly name: string
  /** The subagent that called it. */
  readonly agentId?: string | undefined
}

/** On `tool.proposed`: the SDK runs this tool itself. Those of its own MCP servers carry it too. */
export const builtInTool: Extension.Definition<BuiltInTool> = Extension.define({
  schema: "claude-agent.built_in_tool",
  version: 1,
  data: Schema.Struct({ name: Schema.String, agentId: OptionalString })
})

export interface PermissionDenial {
  readonly tool: string
  readonly toolUseId: string
  readonly reason: string
  /** "harness" for policy and approvers, "sdk" where the SDK refused what the harness had granted. */
  readonly by: "harness" | "sdk"
}

/** On `provider.noted`: a tool of the SDK's was not allowed to run. */
export const permissionDenial: Extension.Definition<PermissionDenial> = Extension.define({
  schema: "claude-agent.permission_denial",
  version: 1,
  data: Schema.Struct({
    tool: Schema.String,
    toolUseId: Schema.String,
    reason: Schema.String,
    by: Schema.Literal("harness", "sdk")
  })
})

/** On `model.completed`: what the SDK had added to the conversation, such as the date. A resume puts it back. */
export const context: Extension.Definition<ReadonlyArray<JsonObject>> = Extension.define({
  schema: "claude-agent.context",
  version: 1,
  data: Schema.Array(JsonObject)
})
