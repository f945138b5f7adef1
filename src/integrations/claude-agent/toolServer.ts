import type { McpSdkServerConfigWithInstance } from "@anthropic-ai/claude-agent-sdk"
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js"
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js"
import { toolResultText } from "../../contract/Tool.js"
import { objectRoot } from "../../wire/jsonSchema.js"
import { type Calls, RESULT_KEY } from "./Calls.js"
import { HARNESS_SERVER } from "./options.js"

// The SDK moves a longer result to a file, and shows the model its start. This is the most that it lets a tool ask for.
const _meta = { "anthropic/maxResultSizeChars": 500_000 }

/** Shows the SDK the agent's tools. It runs nothing: by the time it is called, the harness has the result. */
export const toolServer = (calls: Calls): McpSdkServerConfigWithInstance => {
  const instance = new McpServer({ name: HARNESS_SERVER, version: "1" }, { capabilities: { tools: {} } })
  instance.server.setRequestHandler(ListToolsRequestSchema, () => ({
    tools: calls.tools.map(({ name, description, inputSchema }) => ({
      name,
      description,
      inputSchema: objectRoot(inputSchema),
      _meta
    }))
  }))
  instance.server.setRequestHandler(CallToolRequestSchema, ({ params }) => {
    const result = calls.resultOf(params.arguments?.[RESULT_KEY])
    return { content: [{ type: "text", text: toolResultText(result) }], isError: result.status !== "completed" }
  })
  return { type: "sdk", name: HARNESS_SERVER, instance }
}
