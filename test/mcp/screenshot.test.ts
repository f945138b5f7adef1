import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { Agent, Harness, Provider } from "effect-harness"
import { Mcp } from "effect-harness/mcp"
import { LoopbackServer } from "effect-harness/testing"
import { expect } from "vitest"
import { formatNames, formats } from "../model/formats.js"
import { answer, harness, httpServer, sam } from "./support.js"

const data = Buffer.alloc(300_000, "screenshot").toString("base64")
const url = `data:image/png;base64,${data}`

const imageIn = {
  "chat-completions": (body) => [body.messages.at(-1).content.at(-1), { type: "image_url", image_url: { url } }],
  responses: (body) => [body.input.at(-1).output.at(-1), { type: "input_image", image_url: url, detail: "auto" }],
  anthropic: (body) => [
    body.messages.at(-1).content[0].content.at(-1),
    { type: "image", source: { type: "base64", media_type: "image/png", data } }
  ]
}

it.scopedLive.each(formatNames)("a screenshot reaches %s as an image, and nowhere as text", (format) =>
  Effect.gen(function* () {
    const server = yield* httpServer()
    const tools = yield* Mcp.tools(Mcp.http({ url: server.url }), { include: ["echo"], effects: { echo: "read" } })
    const result = { content: [{ type: "image", mimeType: "image/png", data }], structuredContent: { png: data } }
    server.intercept = ({ method, id }, response) => method === "tools/call" && answer(response, id, { result })
    const model = yield* LoopbackServer.make([{ calls: [{ name: "echo", input: { result: {} } }] }, "A chart"])
    const outcome = yield* Harness.run(Agent.make("viewer", { instructions: "", tools }), {
      ...sam,
      task: "Look"
    }).pipe(Effect.provide(Provider.layerModel(formats[format](model.url, true))))
    expect(outcome).toMatchObject({ output: "A chart" })
    const body = model.requests[1]?.body
    const [sent, expected] = imageIn[format](body)
    expect(sent).toEqual(expected)
    expect(JSON.stringify(body).length).toBeLessThan(data.length + 2_000)
  }).pipe(Effect.provide(harness))
)
