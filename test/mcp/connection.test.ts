import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { Mcp } from "effect-harness/mcp"
import { describe, expect } from "vitest"
import { answer, eventually, harness, httpServer, noted, resultOf, revisions, runCall, scenarioOn } from "./support.js"

const eventStream = (response) => response.writeHead(200, { "content-type": "text/event-stream" })
const faults = {
  "a 503": (response) => response.writeHead(503).end(),
  "a 429": (response) => response.writeHead(429).end(),
  "a reset": (response) => response.socket.resetAndDestroy(),
  "a stream that ends": (response) => eventStream(response).end(),
  "a stream that breaks": (response) => {
    eventStream(response).write(": working\n\n", () => response.destroy())
    return true
  }
}

/** Starts a write, and gives an Effect that lets it finish and checks that it did. */
const writeInFlight = (tools, server) =>
  Effect.gen(function* () {
    const writing = yield* Effect.fork(resultOf(tools, "gated"))
    yield* noted(server, "gated")
    return Effect.gen(function* () {
      server.release()
      expect(yield* Fiber.join(writing)).toEqual({ status: "completed", output: "through" })
    })
  })

describe.each(revisions)("%s", (revision) => {
  const scenario = scenarioOn(revision)

  for (const [name, fault] of Object.entries(faults)) {
    scenario(`${name} fails its own call, and no other`, { effects: { env: "read" } }, function* (tools, server) {
      const finished = yield* writeInFlight(tools, server)
      server.intercept = (_, response) => fault(response)
      expect((yield* resultOf(tools, "env")).status).toBe("failed")
      // This write is refused, or held back because the server is in doubt.
      expect((yield* resultOf(tools, "pid")).status).toBe("failed")
      server.intercept = () => false
      expect((yield* resultOf(tools, "pid")).status).toBe("completed")
      yield* finished
      expect(server.notes).toEqual(["gated", "pid"])
      expect(server.methods.filter((method) => method === "initialize")).toHaveLength(revision === "2025-11-25" ? 1 : 0)
    })
  }

  it.scopedLive("a write to a server that has stopped listening fails plainly", () =>
    Effect.gen(function* () {
      const server = yield* httpServer({ revision })
      // With no idle connection to reuse, the write has to make one.
      const tools = yield* Mcp.tools(Mcp.http({ url: server.url, headers: { connection: "close" } }))
      server.stop()
      expect(yield* resultOf(tools, "pid")).toEqual({
        status: "failed",
        reason: expect.stringContaining("ECONNREFUSED")
      })
    }).pipe(Effect.provide(harness))
  )

  scenario("a server that is redeployed on the other revision is followed", {}, function* (tools, server) {
    server.revision = revisions.find((other) => other !== revision)
    expect((yield* resultOf(tools, "pid")).status).toBe("completed")
    expect(server.notes).toEqual(["pid"])
  })
})

const scenario = scenarioOn("2025-11-25")

/** Makes the server answer so to every request of the sessions that it has now. */
const forgetSessions = (server, reply: number | object, status?: number) => {
  const forgotten = new Set(server.sessions.keys())
  server.intercept = (_, response, headers) =>
    forgotten.has(headers["mcp-session-id"]) && answer(response, null, reply, status)
  return forgotten
}

scenario(
  "an expired session is replaced once for all callers, and each write runs once",
  {},
  function* (tools, server) {
    server.sessions.clear()
    const results = yield* Effect.forEach([1, 2, 3], () => resultOf(tools, "pid"), { concurrency: "unbounded" })
    expect(results.map(({ status }) => status)).toEqual(["completed", "completed", "completed"])
    expect([server.notes.length, server.sessions.size]).toEqual([3, 1])
  }
)

scenario("a session that is replaced is ended only after its calls", {}, function* (tools, server) {
  const finished = yield* writeInFlight(tools, server)
  const [old] = forgetSessions(server, 404)
  expect((yield* resultOf(tools, "pid")).status).toBe("completed")
  expect(server.sessions.size).toBe(2)
  yield* finished
  yield* eventually(() => expect(server.sessions.has(old)).toBe(false))
})

scenario("a session is replaced also where the server answers 400 for it", {}, function* (tools, server) {
  forgetSessions(server, { error: { code: -32000, message: "Bad Request: No valid session ID provided" } }, 400)
  expect((yield* resultOf(tools, "pid")).status).toBe("completed")
  forgetSessions(server, 400)
  expect((yield* runCall(tools, "pid")).pending).toMatchObject([{ kind: "uncertain_effect" }])
  expect((yield* resultOf(tools, "pid")).status).toBe("completed")
  expect(server.notes).toEqual(["pid", "pid"])
})

scenario(
  "a server that forgets every session is tried twice, and the write fails plainly",
  {},
  function* (tools, server) {
    server.intercept = ({ method }, response) => method === "tools/call" && answer(response, null, 404)
    expect(yield* resultOf(tools, "pid")).toEqual({ status: "failed", reason: expect.stringContaining("HTTP 404") })
    expect(server.methods.filter((method) => method === "tools/call")).toHaveLength(2)
  }
)
