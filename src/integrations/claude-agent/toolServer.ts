import { createSdkMcpServer, type McpSdkServerConfigWithInstance } from "@anthropic-ai/claude-agent-sdk"
import * as Predicate from "effect/Predicate"
import { toolResultText } from "../../contract/Tool.js"
import { objectRoot } from "../../wire/jsonSchema.js"
import { type Calls, RESULT_KEY } from "./Calls.js"
import { HARNESS_SERVER } from "./options.js"

// The SDK moves a longer result to a file, and shows the model its start. This is the most that it lets a tool ask for.
const _meta = { "anthropic/maxResultSizeChars": 500_000 }

/** Shows the SDK the agent's tools. It runs nothing: by the time it is called, the harness has the result. */
export const toolServer = (calls: Calls): McpSdkServerConfigWithInstance => {
  const tools = calls.tools.map(({ name, description, inputSchema }) => ({
    name,
    description,
    inputSchema: objectRoot(inputSchema),
    _meta
  }))
  const config = createSdkMcpServer({ name: HARNESS_SERVER, tools: [] })
  // The server's own way to add a tool takes only zod schemas.
  config.instance.server.fallbackRequestHandler = async ({ method, params }) => {
    if (method === "tools/list") return { tools }
    if (method !== "tools/call") throw new Error(`${method} is not served here`)
    const result = calls.resultOf(Predicate.isRecord(params?.arguments) && params.arguments[RESULT_KEY])
    return { content: [{ type: "text", text: toolResultText(result) }], isError: result.status !== "completed" }
  }
  return config
}
