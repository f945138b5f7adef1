import { getCurrentSpan, type MCPServer } from "@openai/agents"
import type { NativeAgent } from "./Options.js"

/** The SDK passes an `isError` result on as output. This marks it as the SDK marks a tool that threw. */
const marking = <Result extends { readonly isError?: boolean | undefined }>(result: Result): Result => {
  if (result.isError) getCurrentSpan()?.setError({ message: "The MCP server answered with an error" })
  return result
}

// A proxy, since the server may have private fields and is shared with other runs.
const watched = (server: MCPServer): MCPServer =>
  new Proxy(server, {
    get: (_, key) => {
      const member = Reflect.get(server, key)
      if (typeof member !== "function") return member
      if (key !== "callTool" && key !== "callToolResult") return member.bind(server)
      return async (...args: ReadonlyArray<unknown>) => marking(await member.apply(server, args))
    }
  })

/** The agent, with MCP servers whose error results count as failures. */
export const withMcpErrors = (agent: NativeAgent): NativeAgent =>
  agent.mcpServers.length === 0
    ? agent
    : Object.assign(Object.create(agent), { mcpServers: agent.mcpServers.map(watched) })
