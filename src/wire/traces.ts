import type { JsonObject } from "../contract/Json.js"
import { asObject, asObjects } from "./fields.js"
import { isOpenAi } from "./vendors.js"

interface HostedTool {
  readonly type?: unknown
  /** The AI SDK gives all hosted tools one type, and tells them apart by an id such as "openai.mcp". */
  readonly id?: unknown
  readonly require_approval?: unknown
}

/** Whether the server asks before each use. Only OpenAI's MCP tools can, and do by default. xAI's never do. */
export const alwaysAsks = (tool: HostedTool, vendor: string | undefined): boolean =>
  tool.type === "mcp" && (tool.require_approval ?? "always") === "always" && isOpenAi(vendor)

export const runsMcpUnasked = (tools: ReadonlyArray<HostedTool>, vendor: string | undefined): boolean =>
  tools.some((tool) => /^mcp|\.mcp/.test(`${tool.type} ${tool.id}`) && !alwaysAsks(tool, vendor))

/**
 * Whether a request with these fields, in an API's shape or the AI SDK's, can change something even if it then fails:
 * it may run a tool of an MCP server, or add its input to a conversation that the vendor keeps.
 */
export const leavesTraces = (fields: JsonObject | undefined, vendor?: string): boolean =>
  fields !== undefined &&
  (Boolean(fields.conversation) ||
    // A prompt that is stored at OpenAI brings its own tools.
    asObject(fields.prompt) !== undefined ||
    asObjects(fields.mcp_servers ?? fields.mcpServers).length > 0 ||
    runsMcpUnasked(asObjects(fields.tools), vendor) ||
    Object.values(asObject(fields.providerOptions) ?? {}).some((options) => leavesTraces(asObject(options), vendor)))
