import { join } from "node:path"
import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { Mcp } from "effect-harness/mcp"
import { describe, expect } from "vitest"
import {
  harness,
  httpServer,
  type Revision,
  resultOf,
  revisions,
  runCall,
  serverProgram,
  temporaryFolder
} from "./support.js"

const servers = {
  http: (revision: Revision) => Effect.map(httpServer({ revision }), ({ url }) => Mcp.http({ url })),
  stdio: (revision: Revision) =>
    Effect.map(temporaryFolder, (folder) =>
      Mcp.stdio({
        command: process.execPath,
        args: [serverProgram, join(folder, "calls"), revision],
        env: { HOME: folder }
      })
    )
}

const texts = (...all: Array<string>) => all.map((text) => ({ type: "text", text }))
const image = { type: "image", mimeType: "image/png", data: "AAAA" }

// The content, the structured content, and what the model is given.
const objects = [
  [texts("Found 1 order"), { orderId: "1042" }, 'Found 1 order\n{"orderId":"1042"}'],
  [texts("1042"), { orderId: "1042" }, '1042\n{"orderId":"1042"}'],
  [texts("Found:", '{ "b": 2, "a": 1 }'), { a: 1, b: 2 }, 'Found:\n{ "b": 2, "a": 1 }'],
  [texts('{"a":1}'), { a: 1, b: 2 }, '{"a":1}\n{"a":1,"b":2}'],
  [texts("plain"), { result: "plain" }, "plain"],
  [[image], { width: 1, png: "AAAA" }, '[image: image/png]\n{"width":1,"png":"[attached]"}'],
  [[], { rows: 2 }, { rows: 2 }],
  [[], undefined, ""]
]
const otherValues = [
  [texts("Ids"), [1, 2], "Ids\n[1,2]"],
  [texts("Paid?"), false, "Paid?\nfalse"],
  [texts("Owner"), null, "Owner\nnull"],
  [texts("[1, 2]"), [1, 2], "[1, 2]"],
  [[], 0, 0],
  [[], null, null]
]

describe.each(Object.keys(servers))("over %s", (transport) => {
  const toolsOn = (revision: Revision, options?: Mcp.Options) =>
    Effect.flatMap(servers[transport](revision), (server) => Mcp.tools(server, options))

  it.scopedLive.each(revisions)("%s: what is binary is attached, and structured content is given once", (revision) =>
    Effect.gen(function* () {
      const tools = yield* toolsOn(revision)
      const content = [
        ...texts("Chart:"),
        image,
        { type: "audio", mimeType: "audio/wav", data: "BBBB" },
        { type: "resource_link", name: "data", uri: "file:///data.csv" },
        { type: "resource", resource: { uri: "file:///a.txt", text: "a,b" } },
        { type: "resource", resource: { uri: "file:///b.pdf?v=2", mimeType: "application/pdf", blob: "CCCC" } },
        { type: "resource", resource: { uri: "file:///c", blob: "DDDD" } }
      ]
      expect(yield* resultOf(tools, "echo", { result: { content } })).toEqual({
        status: "completed",
        output:
          "Chart:\n[image: image/png]\n[audio: audio/wav]\n[data: file:///data.csv]\na,b\n[file: file:///b.pdf?v=2]\n[file: file:///c]",
        attachments: [
          { type: "image", mediaType: "image/png", data: "AAAA" },
          { type: "file", mediaType: "audio/wav", data: "BBBB" },
          { type: "file", mediaType: "application/pdf", data: "CCCC", filename: "b.pdf" },
          { type: "file", mediaType: "application/octet-stream", data: "DDDD", filename: "c" }
        ]
      })
      for (const [content, structuredContent, output] of revision === "2026-07-28"
        ? [...objects, ...otherValues]
        : objects) {
        const result = JSON.parse(JSON.stringify({ content, structuredContent }))
        expect((yield* resultOf(tools, "echo", { result })).output).toEqual(output)
      }
    }).pipe(Effect.provide(harness))
  )

  it.scopedLive("a call is continued when the server asks only for that, and never passes for done otherwise", () =>
    Effect.gen(function* () {
      const tools = yield* toolsOn("2026-07-28")
      expect(yield* resultOf(tools, "steps", { steps: 2 })).toEqual({ status: "completed", output: "took 2" })
      expect((yield* runCall(tools, "steps", { steps: 11 })).pending).toMatchObject([
        { kind: "uncertain_effect", reason: expect.stringContaining("had not finished after 10 further requests") }
      ])
      expect((yield* runCall(tools, "ask")).pending).toMatchObject([
        { kind: "uncertain_effect", reason: expect.stringContaining("Cannot request input 'where' (roots/list)") }
      ])
    }).pipe(Effect.provide(harness))
  )
})

it.scopedLive.each([
  ['[{"type":"text","text":"{\\"id\\":9007199254740993}"}]', '{"id":9007199254740993}', '{"id":9007199254740993}'],
  [
    '[{"type":"text","text":"Made"}]',
    '{"id":1000000000000000001}',
    'Made\n{"id":"[about 1.00000000000e+18: its exact digits were lost]"}'
  ],
  [
    "[]",
    '{"ids":[-9223372036854775807,9007199254740991],"moles":6.02e23}',
    { ids: ["[about -9.22337203685e+18: its exact digits were lost]", 2 ** 53 - 1], moles: 6.02e23 }
  ]
] as const)("a model is never shown a rounded integer: %#", ([content, structured, output]) =>
  Effect.gen(function* () {
    const server = yield* httpServer()
    const tools = yield* Mcp.tools(Mcp.http({ url: server.url }))
    server.intercept = ({ method, id }, response) =>
      method === "tools/call" &&
      response
        .writeHead(200, { "content-type": "application/json" })
        .end(`{"jsonrpc":"2.0","id":${id},"result":{"content":${content},"structuredContent":${structured}}}`)
    expect((yield* resultOf(tools, "echo", { result: {} })).output).toEqual(output)
  }).pipe(Effect.provide(harness))
)
