import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { Mcp } from "effect-harness/mcp"
import { describe, expect } from "vitest"
import { answer, failing, harness, httpServer, resultOf, revisions, runCall, scenarioOn } from "./support.js"

const rpc = (code: number, message: string) => ({ error: { code, message } })

/** How a write ends when each request for it gets the next reply, and how many requests there were. */
const endingOf = (tools, server, ...replies: Array<[number | object, number?]>) =>
  Effect.gen(function* () {
    let sent = 0
    server.intercept = ({ id, method }, response) =>
      method === "tools/call" && answer(response, id, ...(replies[sent++] ?? [500]))
    const { pending, output } = yield* runCall(tools, "pid")
    return { ...(pending ? { status: pending[0].kind, reason: pending[0].reason } : JSON.parse(output)), sent }
  })

const refusals = [
  [401],
  [403],
  [429],
  [rpc(-32601, "Method not found")],
  [rpc(-32602, "Unknown tool: pid")],
  [rpc(-32602, "Malformed"), 400]
]
const mayHaveRun = [
  [400],
  [500],
  [503],
  [504],
  [rpc(-32603, "Internal error")],
  [rpc(-32000, "Busy")],
  [rpc(-32602, "Malformed"), 502],
  [rpc(-32602, "MCP error -32602: Invalid tools/call result: no content")],
  [rpc(-32602, "Invalid task creation result: no task")],
  [rpc(-32602, "Output validation error: no structured content"), 400],
  [{ result: { resultType: "complete", content: "not a list" } }]
]

describe.each(revisions)("%s", (revision) => {
  const scenario = scenarioOn(revision)

  scenario("a write that is turned away fails, and one that may have run is uncertain", {}, function* (tools, server) {
    for (const [status, replies] of Object.entries({ failed: refusals, uncertain_effect: mayHaveRun })) {
      for (const reply of replies) {
        expect(yield* endingOf(tools, server, reply), JSON.stringify(reply)).toMatchObject({ status, sent: 1 })
      }
    }
  })

  scenario("the official servers' refusals in a result count only for the tool that was called", {}, function* (tools) {
    const invalid = (tool: string) => `Input validation error: Invalid arguments for tool ${tool}: too big`
    for (const text of [
      invalid("echo"),
      `MCP error -32602: ${invalid("echo")}`,
      "MCP error -32602: Tool echo not found"
    ]) {
      expect(yield* resultOf(tools, "echo", failing(text))).toEqual({ status: "failed", reason: text })
    }
    for (const text of [
      invalid("other"),
      `Paid, but: ${invalid("echo")}`,
      "MCP error -32602: Output validation error"
    ]) {
      expect((yield* runCall(tools, "echo", failing(text))).pending).toMatchObject([{ kind: "uncertain_effect" }])
    }
  })

  scenario(
    "isRejection judges what the server says, but not its silence",
    { isRejection: () => true },
    function* (tools, server) {
      const prefix = `MCP server ${new URL(server.url).origin}`
      expect(yield* endingOf(tools, server, [503])).toMatchObject({
        status: "failed",
        reason: `${prefix}: HTTP 503: No`
      })
      expect(yield* endingOf(tools, server, [rpc(-32000, "Locked")])).toMatchObject({
        status: "failed",
        reason: `${prefix}: MCP error -32000: Locked`
      })
      server.intercept = ({ method }, response) =>
        method === "tools/call" && response.writeHead(200, { "content-type": "text/event-stream" }).end()
      expect((yield* runCall(tools, "pid")).pending).toMatchObject([{ kind: "uncertain_effect" }])
    }
  )

  it.scopedLive("a write fails plainly when its token cannot be had, is refused, or lacks a scope", () =>
    Effect.gen(function* () {
      const server = yield* httpServer({ revision, authorization: "Bearer good" })
      let token = async () => "good"
      const tools = yield* Mcp.tools(Mcp.http({ url: server.url, authProvider: { token: () => token() } }))
      const challenge = { "www-authenticate": 'Bearer error="insufficient_scope", scope="pay"' }
      server.intercept = ({ method }, response) => method === "tools/call" && response.writeHead(403, challenge).end()
      for (token of [async () => "expired", () => Promise.reject(new Error("The vault is shut")), async () => "good"]) {
        expect((yield* resultOf(tools, "pid")).status).toBe("failed")
      }
      expect(server.notes).toEqual([])
    }).pipe(Effect.provide(harness))
  )
})

const scenario = scenarioOn("2026-07-28")

scenario("an unknown method is a refusal also as the body of a 404", {}, function* (tools, server) {
  expect(yield* endingOf(tools, server, [rpc(-32601, "Method not found"), 404])).toMatchObject({
    status: "failed",
    sent: 1
  })
})

scenario("a write that asks for input, or is refused once begun, is uncertain", {}, function* (tools, server) {
  const needing = (fields: object) => [{ result: { resultType: "input_required", ...fields } }]
  const inputRequests = { sure: { method: "elicitation/create", params: { message: "Sure?" } } }
  expect(yield* endingOf(tools, server, needing({ inputRequests, requestState: "1" }))).toEqual({
    status: "uncertain_effect",
    reason: expect.stringContaining("it asks for input that cannot be given: elicitation/create"),
    sent: 1
  })
  for (const refusal of [[429], [rpc(-32602, "Invalid or expired requestState")]]) {
    const ending = yield* endingOf(tools, server, needing({ requestState: "1" }), refusal)
    expect(ending).toMatchObject({ status: "uncertain_effect", sent: 2 })
  }
})
