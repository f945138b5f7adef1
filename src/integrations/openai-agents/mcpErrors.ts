import { getCurrentSpan, type MCPServer, MCPServerSSE, MCPServerStdio, MCPServerStreamableHttp } from "@openai/agents"
import type { NativeAgent } from "./Options.js"

/** The SDK passes an `isError` result on as output. This marks it as the SDK marks a tool that threw. */
const marking = <Result extends { readonly isError?: boolean | undefined }>(result: Result): Result => {
  if (result.isError) getCurrentSpan()?.setError({ message: "The MCP server answered with an error" })
  return result
}

/** The spans of calls that the harness has granted. */
const granted = new WeakSet<object>()
let isWatching = false

/**
 * A tool from `getAllMcpTools` keeps its server out of reach, so the SDK's own servers are watched at their classes.
 * Only a call within such a span is marked.
 */
export const watchMcpCalls = (span: object): void => {
  granted.add(span)
  if (isWatching) return
  isWatching = true
  for (const { prototype } of [MCPServerStdio, MCPServerStreamableHttp, MCPServerSSE]) {
    const original = prototype.callToolResult
    prototype.callToolResult = async function (...args) {
      const result = await original.apply(this, args)
      return granted.has(getCurrentSpan() ?? {}) ? marking(result) : result
    }
  }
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
