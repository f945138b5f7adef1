import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Redacted from "effect/Redacted"
import { Harness } from "effect-harness"
import { Mcp } from "effect-harness/mcp"
import { expect, vi } from "vitest"
import { harness, httpServer, resultOf, runCall, sam } from "./support.js"

const scenario = (name: string, options: Mcp.Options, body) =>
  it.scopedLive(name, () =>
    Effect.gen(function* () {
      const server = yield* httpServer()
      yield* Effect.gen(body.bind(undefined, yield* Mcp.tools(Mcp.http(server), options), server))
    }).pipe(Effect.provide(harness))
  )

const noted = (server, note: string) =>
  Effect.promise(() => vi.waitFor(() => expect(server.notes).toContain(note), 30_000))

const failing = (text: string) => ({ result: { isError: true, content: [{ type: "text", text }] } })

scenario("content becomes text, with a marker for what is binary", {}, function* (tools) {
  const content = [
    { type: "text", text: "Chart:" },
    { type: "image", mimeType: "image/png", data: "AAAA" },
    { type: "resource_link", name: "data", uri: "file:///data.csv" },
    { type: "resource", resource: { uri: "file:///a.txt", text: "a,b" } }
  ]
  expect((yield* resultOf(tools, "echo", { result: { content } })).output).toBe(
    "Chart:\n[image left out: image/png]\n[data: file:///data.csv]\na,b"
  )
  const structured = { content: [], structuredContent: { rows: 2 } }
  expect((yield* resultOf(tools, "echo", { result: structured })).output).toEqual({ rows: 2 })
})

scenario("the server gets the call's idempotency key, and nothing about the tenant", {}, function* (tools) {
  expect(JSON.parse((yield* resultOf(tools, "meta")).output)).toEqual({
    "effect-harness/idempotencyKey": expect.stringMatching(/^[\w-]{16,}$/)
  })
})

scenario(
  "a write's error is uncertain unless the user knows it for a rejection",
  { isRejection: ({ tool, message }) => tool === "echo" && message.startsWith("Access denied") },
  function* (tools) {
    expect((yield* runCall(tools, "echo", failing("Disk full"))).pending).toMatchObject([
      { kind: "uncertain_effect", reason: "Disk full" }
    ])
    expect(yield* resultOf(tools, "echo", failing("Access denied"))).toEqual({
      status: "failed",
      reason: "Access denied"
    })
  }
)

scenario("cancelling a run cancels its call on the server", { effects: { hang: "read" } }, function* (tools, server) {
  const running = yield* Effect.fork(runCall(tools, "hang", {}, sam.runId))
  yield* noted(server, "hang")
  yield* Harness.cancel(sam)
  expect((yield* Fiber.join(running)).status).toBe("cancelled")
  yield* noted(server, "cancelled")
})

scenario("a write that times out is uncertain", { timeout: "100 millis" }, function* (tools) {
  expect((yield* runCall(tools, "hang")).pending).toMatchObject([{ reason: "it did not finish within 100 ms" }])
})

scenario("a server that dies: uncertain in flight, failed while down, then used again", {}, function* (tools, server) {
  const running = yield* Effect.fork(runCall(tools, "hang"))
  yield* noted(server, "hang")
  server.crash()
  expect((yield* Fiber.join(running)).pending).toMatchObject([
    { kind: "uncertain_effect", reason: expect.stringContaining("MCP server http://127.0.0.1") }
  ])
  expect((yield* resultOf(tools, "pid")).status).toBe("failed")
  server.down = false
  expect((yield* resultOf(tools, "pid")).status).toBe("completed")
  expect(server.notes).toEqual(["hang", "pid"])
})

scenario("an expired session is replaced before a write is sent, once for all callers", {}, function* (tools, server) {
  server.sessions.clear()
  const results = yield* Effect.forEach([1, 2, 3], () => resultOf(tools, "pid"), { concurrency: "unbounded" })
  expect(results.map(({ status }) => status)).toEqual(["completed", "completed", "completed"])
  expect([server.notes.length, server.sessions.size]).toEqual([3, 1])
})

it.scopedLive("headers are sent, and a refused one is kept out of the error", () =>
  Effect.gen(function* () {
    const { url, sessions } = yield* httpServer({ authorization: "right" })
    const using = (key: string) => Mcp.tools(Mcp.http({ url, headers: { authorization: Redacted.make(key) } }))
    expect(yield* Effect.scoped(using("right"))).not.toEqual([])
    expect(sessions.size).toBe(0)
    expect(yield* Effect.flip(using("wrong"))).toMatchObject({
      reason: "connection",
      message: expect.stringMatching(/: \[redacted\] is refused$/)
    })
  })
)

it.scopedLive("a tool's error does not bring the server's key into the run", () =>
  Effect.gen(function* () {
    const authorization = "Bearer open-sesame"
    const { url } = yield* httpServer({ authorization })
    const server = Mcp.http({ url, headers: { authorization: Redacted.make(authorization) } })
    const tools = yield* Mcp.tools(server, { effects: { echo: "read" } })
    expect((yield* resultOf(tools, "echo", failing("open-sesame has expired"))).reason).toBe("[redacted] has expired")
  }).pipe(Effect.provide(harness))
)
