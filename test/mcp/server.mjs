// An MCP server with tools that misbehave on request. Run as a program, it serves stdio.
import { appendFileSync } from "node:fs"
import { pathToFileURL } from "node:url"
import { Server } from "@modelcontextprotocol/sdk/server/index.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js"

const text = (value) => ({ content: [{ type: "text", text: String(value) }] })

export const listed = (name, fields = {}) => ({ name, description: name, inputSchema: { type: "object" }, ...fields })

export const makeServer = ({ page, note = () => {}, die }) => {
  const handlers = {
    echo: ({ arguments: input }) => input.result,
    meta: ({ _meta }) => text(JSON.stringify(_meta)),
    pid: () => text(process.pid),
    env: () => text(JSON.stringify(process.env)),
    hang: (_, { signal }) => new Promise(() => signal.addEventListener("abort", () => note("cancelled"))),
    die: () => new Promise(() => die())
  }
  const server = new Server({ name: "test", version: "1" }, { capabilities: { tools: {} } })
  const all = () => ({ tools: Object.keys(handlers).map((name) => listed(name)) })
  server.setRequestHandler(ListToolsRequestSchema, ({ params }) => (page ?? all)(params?.cursor))
  server.setRequestHandler(CallToolRequestSchema, ({ params }, extra) => {
    note(params.name)
    return handlers[params.name]?.(params, extra) ?? text(`ran ${params.name}`)
  })
  return server
}

if (import.meta.url === pathToFileURL(process.argv[1]).href) {
  const note = (line) => appendFileSync(process.argv[2], `${line}\n`)
  await makeServer({ note, die: () => process.exit(1) }).connect(new StdioServerTransport())
}
