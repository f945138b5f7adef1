import { createServer, type ServerResponse } from "node:http"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Redacted } from "effect"
import { Provider } from "effect-harness"
import { anthropicAdapter, chatCompletionsAdapter, httpSend, responsesAdapter } from "effect-harness/model/adapters"
import { LoopbackServer } from "effect-harness/testing"
import { makeWorld, refund } from "../model/world.js"
import { listenForTest } from "../support/loopback.js"

const model = { id: "test-model", config: { top_p: 0.5 } }
const call = { model, prompt: [{ role: "user", content: [{ type: "text", text: "Hi" }] }], tools: [] } as const
const headers = {
  authorization: Redacted.make("Bearer opensesame"),
  "x-api-key": "dummy",
  "anthropic-version": "2023-06-01"
}

describe.each([
  ["chat/completions", chatCompletionsAdapter],
  ["responses", responsesAdapter],
  ["messages", anthropicAdapter]
] as const)("on %s", (path, translator) => {
  it.scopedLive.each([true, false])("a run pauses and resumes, streamed: %s", (stream) =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const server = yield* LoopbackServer.make([{ calls: [refund()] }, "Done ✓"])
      const send = httpSend({ url: new URL(`/v1/${path}`, server.url), headers, fields: { stream } })
      const provider = Provider.layerModel(translator(send), { model })
      const paused = yield* world.run(provider)
      yield* world.decide(paused)
      expect(yield* world.resume(provider, paused)).toMatchObject({ output: "Done ✓" })
      expect(server.requests[0]).toMatchObject({
        body: { top_p: 0.5, stream },
        headers: { authorization: "Bearer opensesame" }
      })
    })
  )
})

it.scopedLive("sends the tools in its fields beside the agent's", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const server = yield* LoopbackServer.make(["Done"])
    const send = httpSend({
      url: new URL("/v1/responses", server.url),
      headers,
      fields: { tools: [{ type: "web_search" }] }
    })
    yield* world.run(Provider.layerModel(responsesAdapter(send), { model }))
    expect(server.requests[0]?.body).toMatchObject({
      tools: expect.arrayContaining([expect.objectContaining({ name: "refund" }), { type: "web_search" }])
    })
  })
)

/** Calls a server that answers like this, and gives the failure once the connection has closed. */
const failureFrom = async (answer: (response: ServerResponse, abort: () => void) => void) => {
  const controller = new AbortController()
  let closed = Promise.resolve()
  const server = createServer((_, response) => {
    closed = new Promise((resolve) => response.on("close", resolve))
    answer(response, () => controller.abort(new Error("stopped")))
  })
  const url = await listenForTest(server)
  const adapter = chatCompletionsAdapter(httpSend({ url, headers }))
  const error = await adapter(call, {
    signal: controller.signal,
    onDeltas: () => controller.abort(new Error("stopped"))
  }).catch((thrown) => thrown)
  await closed
  return error
}

it("an error keeps its status, request id and retry-after, and loses the key", async () => {
  const error = await failureFrom((response) =>
    response
      .writeHead(429, { "retry-after": "2", "x-request-id": "req_1" })
      .end('{"error":{"message":"slow down, opensesame"}}')
  )
  expect(error).toMatchObject({
    reason: "rate_limit",
    retryAfterMillis: 2_000,
    requestId: "req_1",
    message: "slow down, [redacted]"
  })
})

it("a redirect is not followed, and a broken connection is a network error", async () => {
  expect(await failureFrom((response) => response.writeHead(307, { location: "/moved" }).end())).toMatchObject({
    status: 307
  })
  expect(await failureFrom((response) => response.destroy())).toMatchObject({ reason: "network" })
  expect(await failureFrom((response) => response.write("data: {}\n\n", () => response.destroy()))).toMatchObject({
    reason: "network"
  })
})

it("aborting closes the connection, before the headers and after them", async () => {
  expect(await failureFrom((_, abort) => abort())).toMatchObject({ message: "stopped" })
  const delta = 'data: {"choices":[{"index":0,"delta":{"content":"Hi"}}]}\n\n'
  expect(await failureFrom((response) => response.write(delta))).toMatchObject({ message: "stopped" })
})

it("a fixed field cannot overrule the output cap", () => {
  expect(() => httpSend({ url: "http://127.0.0.1", fields: { max_tokens: 9 } })).toThrow("controls.maxOutputTokens")
})

it("a url that is not HTTP is refused at once", () => {
  for (const url of ["", "localhost:8080", "file:///tmp/x"])
    expect(() => httpSend({ url })).toThrow("http:// or https://")
})
