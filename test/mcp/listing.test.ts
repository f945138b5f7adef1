import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { Agent } from "effect-harness"
import { Mcp } from "effect-harness/mcp"
import { expect } from "vitest"
import { listed } from "./server.mjs"
import { harness, httpServer, resultOf } from "./support.js"

const onePage =
  (...tools) =>
  () => ({ tools: tools.map((tool) => (typeof tool === "string" ? listed(tool) : tool)) })

const toolsOf = (page, options?: Mcp.Options) =>
  Effect.flatMap(httpServer({ page }), ({ url }) => Mcp.tools(Mcp.http({ url }), options))

const names = (tools) => tools.map(({ name }) => name)

it.scopedLive("every page is read, empty ones too", () =>
  Effect.gen(function* () {
    const pages = {
      first: { tools: [listed("a")], nextCursor: "second" },
      second: { tools: [], nextCursor: "third" },
      third: { tools: [listed("b"), listed("c")] }
    }
    expect(names(yield* toolsOf((cursor = "first") => pages[cursor]))).toEqual(["a", "b", "c"])
  })
)

it.scopedLive("names are made portable, and the server is called by its own", () =>
  Effect.gen(function* () {
    const long = "n".repeat(70)
    const tools = yield* toolsOf(onePage("issues.create", `${long}1`, `${long}2`, "constructor"), { prefix: "git_" })
    expect(new Set(names(tools)).size).toBe(4)
    for (const { name, spec } of tools)
      expect([name, spec.effect]).toEqual([expect.stringMatching(/^git_\w{1,60}$/), "write"])
    expect((yield* resultOf(tools, "git_issues_create")).output).toBe("ran issues.create")
  }).pipe(Effect.provide(harness))
)

it.scopedLive("a prefix keeps two servers apart, and rename or include settles a clash within one", () =>
  Effect.gen(function* () {
    const page = onePage("a.b", "a_b")
    const first = yield* toolsOf(page, { rename: { "a.b": "dotted" } })
    const second = yield* toolsOf(page, { include: ["a_b"], prefix: "other_" })
    const agent = Agent.make("both", { instructions: "", tools: [...first, ...second] })
    expect([...agent.tools.keys()]).toEqual(["dotted", "a_b", "other_a_b"])
  })
)

it.scopedLive("a tool that runs only as a task is left out, and a wrong output schema does no harm", () =>
  Effect.gen(function* () {
    const task = listed("task", { execution: { taskSupport: "required" } })
    const odd = listed("odd", { outputSchema: { type: "object", properties: { a: { type: "text" } } } })
    expect(names(yield* toolsOf(onePage(task, odd)))).toEqual(["odd"])
  })
)

const wrongSchema = listed("bad", { inputSchema: { type: "object", properties: { a: { type: "text" } } } })
const refused = {
  "a.b and a_b would both be named a_b": [onePage("a.b", "a_b")],
  "it lists a twice": [onePage("a", "a")],
  "effects names raed, but its tools are read": [onePage("read"), { effects: { raed: "read" } }],
  "include names b": [onePage("a"), { include: ["b"] }],
  'Tool a: effect must be "read"': [onePage("a"), { effects: { a: "readonly" } }],
  "include names bad, which cannot be used: Tool bad": [onePage(wrongSchema), { include: ["bad"] }],
  "goes round in a circle": [() => ({ tools: [], nextCursor: "again" })],
  "more than 5000 tools": [(cursor = "") => ({ tools: Array(2_000).fill(listed("a")), nextCursor: `${cursor}.` })]
}
for (const [message, [page, options]] of Object.entries(refused)) {
  it.scopedLive(`it is refused, and the session ended: ${message}`, () =>
    Effect.gen(function* () {
      const { url, sessions } = yield* httpServer({ page })
      const error = yield* Effect.flip(Mcp.tools(Mcp.http({ url }), options))
      expect(error).toMatchObject({ _tag: "McpError", reason: "tools", message: expect.stringContaining(message) })
      expect(sessions.size).toBe(0)
    })
  )
}
