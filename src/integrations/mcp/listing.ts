import { createHash } from "node:crypto"
import { type Tool as Listed, ListToolsResultSchema } from "@modelcontextprotocol/sdk/types.js"
import * as Effect from "effect/Effect"
import { type Connection, NO_TIMEOUT } from "./Connection.js"
import { McpError } from "./McpError.js"

const MAX_TOOLS = 5_000
const MAX_PAGES = 1_000
const MAX_NAME_LENGTH = 64

/** Every page of a server's tools. */
export const listTools = (connection: Connection): Effect.Effect<Array<Listed>, McpError> =>
  Effect.gen(function* () {
    const fault = (error: unknown) => new McpError({ reason: "tools", message: connection.describe(error) })
    const client = yield* connection.client
    if (client.getServerCapabilities()?.tools === undefined) return yield* fault("it offers no tools")
    const tools: Array<Listed> = []
    const cursors = new Set<string | undefined>()
    let cursor: string | undefined
    do {
      if (cursors.has(cursor)) return yield* fault("its list of tools goes round in a circle")
      if (cursors.size === MAX_PAGES) return yield* fault(`its list of tools has more than ${MAX_PAGES} pages`)
      cursors.add(cursor)
      const request = { method: "tools/list", params: { cursor } }
      const page = yield* Effect.tryPromise({
        // `listTools` would also compile every output schema, and fail on one that is wrong.
        try: (signal) => client.request(request, ListToolsResultSchema, { signal, timeout: NO_TIMEOUT }),
        catch: fault
      })
      if (tools.length + page.tools.length > MAX_TOOLS) return yield* fault(`it has more than ${MAX_TOOLS} tools`)
      tools.push(...page.tools)
      cursor = page.nextCursor
    } while (cursor)
    return tools
  })

/** A name that every provider takes. It depends on nothing else in the list, since approvals outlive a listing. */
export const portableName = (name: string): string => {
  const safe = name.replace(/[^\w-]/g, "_")
  if (safe.length <= MAX_NAME_LENGTH) return safe
  const digest = createHash("sha256").update(name).digest("hex").slice(0, 8)
  return `${safe.slice(0, MAX_NAME_LENGTH - digest.length - 1)}_${digest}`
}
