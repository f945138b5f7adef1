import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import { Mcp } from "effect-harness/mcp"
import { describe, expect } from "vitest"
import { listed } from "./server.mjs"
import { answer, harness, httpServer, type Revision, resultOf, revisions } from "./support.js"

const taking = (name: string, x: unknown, others = {}) =>
  listed(name, { inputSchema: { type: "object", properties: { x, ...others } } })

/** The tools that come of a list which is sent as it is, and the warnings. */
const offering = (revision: Revision, entries: Array<unknown>, options?: Mcp.Options) =>
  Effect.gen(function* () {
    const server = yield* httpServer({ revision })
    const result = { resultType: "complete", ttlMs: 0, cacheScope: "private", tools: entries }
    server.intercept = ({ id, method }, response) => method === "tools/list" && answer(response, id, { result })
    const warnings: Array<string> = []
    const logger = Logger.make(({ logLevel, message }) => logLevel.label === "WARN" && warnings.push(String(message)))
    const tools = yield* Effect.provide(
      Mcp.tools(Mcp.http(server), options),
      Logger.replace(Logger.defaultLogger, logger)
    )
    return { server, tools, warnings, names: tools.map(({ name }) => name) }
  })

// A tool, an input that it takes, and one that it does not.
const loose = [
  [listed("rootless", { inputSchema: { required: ["x"] } }), { x: 1 }, {}],
  [taking("boolean", true, { y: false }), { x: 1 }, { y: 1 }],
  [
    { ...taking("output", { type: "number" }), outputSchema: [], description: null, annotations: 1 },
    { x: 1 },
    { x: "a" }
  ],
  [taking("required", { type: "string", required: true }), { x: "a" }, {}],
  [taking("bound", { type: "number", minimum: 0, exclusiveMinimum: true }), { x: 1 }, { x: 0 }],
  [taking("pattern", { type: "string", pattern: "^[\\w-.]+\\_$" }), { x: "a.b_" }, { x: "a b_" }]
]
const unusable = [
  taking("dangling", { $ref: "#/$defs/Missing" }),
  listed("list", { inputSchema: { type: "array" } }),
  { name: "bare" },
  { inputSchema: { type: "object" } },
  null
]

describe.each(revisions)("%s", (revision) => {
  it.scopedLive("a tool with a loose schema is offered, and its input is checked", () =>
    Effect.gen(function* () {
      const { tools, warnings, server } = yield* offering(
        revision,
        loose.map(([tool]) => tool)
      )
      expect(warnings).toEqual([])
      for (const [{ name }, good, bad] of loose) {
        expect((yield* resultOf(tools, name, good)).output).toBe(`ran ${name}`)
        expect((yield* resultOf(tools, name, bad)).status).toBe("failed")
      }
      expect(server.notes).toEqual(loose.map(([{ name }]) => name))
    }).pipe(Effect.provide(harness))
  )

  it.scopedLive("a tool that cannot be checked is left out with a warning, and is an error only if asked for", () =>
    Effect.gen(function* () {
      const entries = [...unusable, listed("good")]
      expect(yield* offering(revision, entries, { effects: { dangling: "read" } })).toMatchObject({
        names: ["good"],
        warnings: [
          /dangling is left out: .*Missing/,
          /list is left out: .*must be an object/,
          /bare is left out: it has no input schema/,
          /tool 4 is left out: it has no name/,
          /tool 5 is left out: it has no name/
        ].map((pattern) => expect.stringMatching(pattern))
      })
      expect(yield* offering(revision, entries, { include: ["good"] })).toMatchObject({ names: ["good"], warnings: [] })
      expect(yield* Effect.flip(offering(revision, entries, { include: ["good", "dangling"] }))).toMatchObject({
        reason: "tools",
        message: expect.stringMatching(/include names dangling, which cannot be used: .*Missing/)
      })
    })
  )
})

it.scopedLive("arguments go into the headers that a schema names, and a tool that names them wrongly is left out", () =>
  Effect.gen(function* () {
    const header = (name: unknown, type = "string") => ({ type, "x-mcp-header": name })
    const entries = [
      taking("good", header("Region"), { y: { type: "object", default: { "x-mcp-header": 1 } } }),
      taking("spaced", header("The Region")),
      taking("fraction", header("Rate", "number")),
      taking("nested", { type: "array", items: header("Item") }),
      taking("twice", header("Region"), { y: header("region") })
    ]
    expect((yield* offering("2025-11-25", entries)).names).toHaveLength(5)
    const { server, tools, names, warnings } = yield* offering("2026-07-28", entries)
    expect([names, warnings.length]).toEqual([["good"], 4])
    const regions: Array<string> = []
    server.intercept = (_body, _response, headers) => void regions.push(headers["mcp-param-region"])
    expect((yield* resultOf(tools, "good", { x: "eu" })).output).toBe("ran good")
    expect(regions).toEqual(["eu"])
  }).pipe(Effect.provide(harness))
)
