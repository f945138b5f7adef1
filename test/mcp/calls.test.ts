import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Redacted from "effect/Redacted"
import { Harness } from "effect-harness"
import { Mcp } from "effect-harness/mcp"
import { describe, expect } from "vitest"
import { failing, harness, httpServer, noted, resultOf, revisions, runCall, sam, scenarioOn } from "./support.js"

describe.each(revisions)("%s", (revision) => {
  const scenario = scenarioOn(revision)

  scenario("the server gets the call's idempotency key, and nothing about the tenant", {}, function* (tools, server) {
    const sent = Object.entries(JSON.parse((yield* resultOf(tools, "meta")).output))
    expect(sent.filter(([key]) => !key.startsWith("io.modelcontextprotocol/"))).toEqual([
      ["effect-harness/idempotencyKey", expect.stringMatching(/^[\w-]{16,}$/)]
    ])
    expect(server.methods.slice(-2)).toEqual(["tools/list", "tools/call"])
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

  scenario(
    "a server that dies: uncertain in flight, failed while down, then used again",
    {},
    function* (tools, server) {
      const running = yield* Effect.fork(runCall(tools, "hang"))
      yield* noted(server, "hang")
      server.crash()
      expect((yield* Fiber.join(running)).pending).toMatchObject([
        { kind: "uncertain_effect", reason: expect.stringContaining("MCP server http://127.0.0.1") }
      ])
      expect((yield* resultOf(tools, "pid")).status).toBe("failed")
      server.down = false
      expect((yield* resultOf(tools, "pid")).status).toBe("completed")
      expect(server.notes.filter((note) => note !== "cancelled")).toEqual(["hang", "pid"])
    }
  )

  it.scopedLive("headers are sent, and a refused one is kept out of the error", () =>
    Effect.gen(function* () {
      const { url, sessions } = yield* httpServer({ revision, authorization: "right" })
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
      const { url } = yield* httpServer({ revision, authorization })
      const server = Mcp.http({ url, headers: { authorization: Redacted.make(authorization) } })
      const tools = yield* Mcp.tools(server, { effects: { echo: "read" } })
      expect((yield* resultOf(tools, "echo", failing("open-sesame has expired"))).reason).toBe("[redacted] has expired")
    }).pipe(Effect.provide(harness))
  )
})
