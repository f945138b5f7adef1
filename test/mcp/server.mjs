// An MCP server with tools that misbehave on request, on either SDK. Run as a program, it serves stdio.
import { appendFileSync } from "node:fs"
import { pathToFileURL } from "node:url"
import { Server as OlderServer } from "@modelcontextprotocol/sdk/server/index.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js"
import { inputRequired, Server } from "@modelcontextprotocol/server"
import { serveStdio } from "@modelcontextprotocol/server/stdio"

const text = (value) => ({ content: [{ type: "text", text: String(value) }] })
const about = [{ name: "test", version: "1" }, { capabilities: { tools: {} } }]

export const listed = (name, fields = {}) => ({ name, description: name, inputSchema: { type: "object" }, ...fields })

const handlersFor = ({ page, note = () => {}, die, gate }) => {
  const tools = {
    echo: ({ arguments: input }) => input.result,
    meta: ({ _meta }) => text(JSON.stringify(_meta)),
    pid: () => text(process.pid),
    env: () => text(JSON.stringify(process.env)),
    hang: (_, { signal }) => new Promise(() => signal.addEventListener("abort", () => note("cancelled"))),
    gated: () => gate.then(() => text("through")),
    die: () => new Promise(() => die()),
    steps: ({ arguments: input }, { requestState }) => {
      const done = Number(requestState() ?? 0)
      return done === input.steps ? text(`took ${done}`) : inputRequired({ requestState: String(done + 1) })
    },
    ask: () => inputRequired({ inputRequests: { where: inputRequired.listRoots() } })
  }
  const all = () => ({ tools: Object.keys(tools).map((name) => listed(name)) })
  return {
    list: ({ params }) => (page ?? all)(params?.cursor),
    call: ({ params }, context) => {
      note(params.name)
      return tools[params.name]?.(params, context) ?? text(`ran ${params.name}`)
    }
  }
}

export const olderServer = (parts) => {
  const { list, call } = handlersFor(parts)
  const server = new OlderServer(...about)
  server.setRequestHandler(ListToolsRequestSchema, list)
  server.setRequestHandler(CallToolRequestSchema, call)
  return server
}

export const modernServer = (parts) => {
  const { list, call } = handlersFor(parts)
  const server = new Server(...about)
  server.setRequestHandler("tools/list", list)
  server.setRequestHandler("tools/call", (request, { mcpReq }) => call(request, mcpReq))
  return server
}

if (import.meta.url === pathToFileURL(process.argv[1]).href) {
  const [log, revision] = process.argv.slice(2)
  const parts = { note: (line) => appendFileSync(log, `${line}\n`), die: () => process.exit(1) }
  if (revision === "2026-07-28") serveStdio(() => modernServer(parts), { legacy: "reject" })
  else await olderServer(parts).connect(new StdioServerTransport())
}
