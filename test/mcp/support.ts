import { randomUUID } from "node:crypto"
import { mkdtempSync, realpathSync, rmSync } from "node:fs"
import { createServer, type ServerResponse } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { json } from "node:stream/consumers"
import { fileURLToPath } from "node:url"
import { it } from "@effect/vitest"
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js"
import { createMcpHandler } from "@modelcontextprotocol/server"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Agent, Harness, Policy, RunStore } from "effect-harness"
import { Mcp } from "effect-harness/mcp"
import { FakeProvider } from "effect-harness/testing"
import { expect, vi } from "vitest"
import { modernServer, olderServer } from "./server.mjs"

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

export const eventually = (check: () => unknown) => Effect.promise(async () => vi.waitFor(check, 30_000))

export const noted = (server, note: string) => eventually(() => expect(server.notes).toContain(note))

export const revisions = ["2025-11-25", "2026-07-28"] as const
export type Revision = (typeof revisions)[number]

export const serverProgram = fileURLToPath(new URL("server.mjs", import.meta.url))

interface HttpServerOptions {
  readonly revision?: Revision
  readonly page?: (cursor?: string) => object
  readonly authorization?: string
}

/** Passes a request to a handler of web requests, which sees an abort when the client hangs up. */
const serveWeb = async (handler, { url, method, headers }, body: unknown, response: ServerResponse) => {
  const hungUp = new AbortController()
  response.on("close", () => hungUp.abort())
  const init = { method, headers, body: JSON.stringify(body), signal: hungUp.signal }
  const answer = await handler.fetch(new Request(`http://${headers.host}${url}`, init))
  response.writeHead(answer.status, Object.fromEntries(answer.headers))
  for await (const chunk of answer.body ?? []) response.write(chunk)
  response.end()
}

/**
 * The test server over streamable HTTP. One that is `down` drops every connection, and forgets its sessions.
 * `intercept` stands for a proxy: where it gives a value, it has dealt with the request.
 */
export const httpServer = (options: HttpServerOptions = {}) =>
  Effect.gen(function* () {
    const sessions = new Map()
    let release = () => {}
    const gate = new Promise<void>((resolve) => {
      release = resolve
    })
    const state = {
      url: "",
      revision: options.revision ?? "2025-11-25",
      notes: [] as Array<string>,
      methods: [] as Array<string>,
      sessions,
      down: false,
      intercept: (_body, _response: ServerResponse, _headers): unknown => undefined,
      release,
      crash: () => {
        state.down = true
        sessions.clear()
        listener.closeAllConnections()
      },
      stop: () => listener.close().closeAllConnections()
    }
    const parts = { page: options.page, note: (line) => state.notes.push(line), die: state.crash, gate }
    const modern = createMcpHandler(() => modernServer(parts), { legacy: "reject" })
    const listener = createServer(async (request, response) => {
      const { authorization, "mcp-session-id": id } = request.headers
      if (state.down) return response.destroy()
      if (authorization !== options.authorization) return response.writeHead(401).end(`${authorization} is refused`)
      const body = request.method === "POST" ? await json(request) : undefined
      if (body) state.methods.push(body.method)
      if (body && state.intercept(body, response, request.headers)) return
      if (state.revision === "2026-07-28")
        return serveWeb(modern, request, body, response).catch(() => response.destroy())
      if (id !== undefined) {
        return sessions.get(id)?.handleRequest(request, response, body) ?? response.writeHead(404).end()
      }
      const transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (session) => void sessions.set(session, transport),
        onsessionclosed: (session) => void sessions.delete(session)
      })
      await olderServer(parts).connect(transport)
      await transport.handleRequest(request, response, body)
    })
    yield* Effect.acquireRelease(
      Effect.async((resume) => void listener.listen(0, "127.0.0.1", () => resume(Effect.void))),
      () => Effect.sync(state.stop)
    )
    state.url = `http://127.0.0.1:${listener.address().port}/mcp`
    return state
  })

/** An answer in the server's place, for `intercept`: an HTTP status, or the rest of a JSON-RPC response. */
export const answer = (response: ServerResponse, id: unknown, reply: number | object, status = 200) =>
  typeof reply === "number"
    ? response.writeHead(reply).end("No")
    : response
        .writeHead(status, { "content-type": "application/json" })
        .end(JSON.stringify({ jsonrpc: "2.0", id, ...reply }))

/** A test that is given the tools of the test server over HTTP, and that server. */
export const scenarioOn = (revision: Revision) => (name: string, options: Mcp.Options, body) =>
  it.scopedLive(name, () =>
    Effect.gen(function* () {
      const server = yield* httpServer({ revision })
      yield* Effect.gen(body.bind(undefined, yield* Mcp.tools(Mcp.http({ url: server.url }), options), server))
    }).pipe(Effect.provide(harness))
  )

export const failing = (text: string) => ({ result: { isError: true, content: [{ type: "text", text }] } })
