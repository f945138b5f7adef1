import { randomUUID } from "node:crypto"
import { mkdtempSync, realpathSync, rmSync } from "node:fs"
import { createServer } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Agent, Harness, Policy, RunStore } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { makeServer } from "./server.mjs"

export const sam = { tenantId: "acme", actorId: "sam", runId: "r1" }

export const harness = Layer.provide(Harness.layer, RunStore.layerMemory)

export const temporaryFolder = Effect.acquireRelease(
  Effect.sync(() => realpathSync(mkdtempSync(join(tmpdir(), "mcp-")))),
  (folder) => Effect.sync(() => rmSync(folder, { recursive: true }))
)

/** A model that makes one call, and then answers with its result as JSON. */
export const calling = (name: string, input = {}) =>
  FakeProvider.layer([{ calls: [{ name, input }] }, ({ results }) => JSON.stringify(results[0])])

/** Runs one call that policy allows. */
export const runCall = (tools, name: string, input = {}, runId = randomUUID()) => {
  const agent = Agent.make("mcp", { instructions: "", tools, policy: { [name]: Policy.allow } })
  return Effect.provide(Harness.run(agent, { ...sam, runId, task: "Go" }), calling(name, input))
}

export const resultOf = (tools, name: string, input = {}) =>
  Effect.map(runCall(tools, name, input), ({ output }) => JSON.parse(output))

/** The test server over streamable HTTP. One that is `down` drops every connection, and forgets its sessions. */
export const httpServer = (options: { page?: (cursor?: string) => object; authorization?: string } = {}) =>
  Effect.gen(function* () {
    const sessions = new Map()
    const state = { url: "", notes: [], sessions, down: false, crash: () => crash() }
    const crash = () => {
      state.down = true
      sessions.clear()
      listener.closeAllConnections()
    }
    const listener = createServer(async (request, response) => {
      const { authorization, "mcp-session-id": id } = request.headers
      if (state.down) return response.destroy()
      if (authorization !== options.authorization) return response.writeHead(401).end(`${authorization} is refused`)
      if (id !== undefined) return sessions.get(id)?.handleRequest(request, response) ?? response.writeHead(404).end()
      const transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (session) => void sessions.set(session, transport),
        onsessionclosed: (session) => void sessions.delete(session)
      })
      await makeServer({ ...options, note: (line) => state.notes.push(line), die: crash }).connect(transport)
      await transport.handleRequest(request, response)
    })
    yield* Effect.acquireRelease(
      Effect.async((resume) => void listener.listen(0, "127.0.0.1", () => resume(Effect.void))),
      () => Effect.sync(() => listener.close().closeAllConnections())
    )
    state.url = `http://127.0.0.1:${listener.address().port}/mcp`
    return state
  })
