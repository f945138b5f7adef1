import { createServer, type RequestListener } from "node:http"
import { text } from "node:stream/consumers"
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Redacted } from "effect"
import { AnthropicProvider } from "effect-harness/anthropic"
import { OpenAiProvider } from "effect-harness/openai"
import { Conformance, LoopbackServer } from "effect-harness/testing"
import { onTestFinished, vi } from "vitest"
import { listenForTest } from "../support/loopback.js"
import { lookup, makeWorld } from "./world.js"

const common = { model: { id: "test-model" }, apiKey: Redacted.make("dummy-key"), retry: false } as const
type More = { readonly clientOptions?: object }

const layers = {
  "Chat Completions": (url: string, more?: More) =>
    OpenAiProvider.layerConfig({ ...common, ...more, baseUrl: `${url}/v1` }),
  Responses: (url: string, more?: More) =>
    OpenAiProvider.layerConfig({ ...common, ...more, api: "responses", store: false, baseUrl: `${url}/v1` }),
  Anthropic: (url: string, more?: More) => AnthropicProvider.layerConfig({ ...common, ...more, baseUrl: url })
}

const serve = (listener: RequestListener) => Effect.promise(() => listenForTest(createServer(listener)))

for (const [name, layer] of Object.entries(layers)) {
  const checks = await Conformance.checks({ provider: ({ url }) => layer(url) })

  describe(`layerConfig on ${name}`, () => {
    for (const check of checks) if (check.name.startsWith("contract")) it(check.name, check.run)

    it.scopedLive("sends what the SDK would, but for the headers that fetch adds", () =>
      Effect.gen(function* () {
        const [world, server] = [yield* makeWorld(), yield* LoopbackServer.make(["Done"])]
        yield* world.run(layer(server.url))
        yield* world.run(layer(server.url, { clientOptions: {} }), { runId: "r2" })
        const [direct, bySdk] = server.requests
        const ofFetch = { "accept-encoding": "identity", "accept-language": undefined, "sec-fetch-mode": undefined }
        const timeout = { "x-stainless-timeout": direct?.headers["x-stainless-timeout"] }
        expect(direct).toEqual({ ...bySdk, headers: { ...bySdk?.headers, ...ofFetch, ...timeout } })
      })
    )

    it.scopedLive("goes through a fetch that the application has wrapped", () =>
      Effect.gen(function* () {
        const [world, server] = [yield* makeWorld(), yield* LoopbackServer.make(["Done"])]
        const wrapped = vi.spyOn(globalThis, "fetch")
        onTestFinished(() => wrapped.mockRestore())
        expect(yield* world.run(layer(server.url))).toMatchObject({ output: "Done" })
        expect(wrapped).toHaveBeenCalledOnce()
      })
    )

    it.scopedLive("sends a run's steps over one connection", () =>
      Effect.gen(function* () {
        const [world, server] = [yield* makeWorld(), yield* LoopbackServer.make([{ calls: [lookup()] }, "Done"])]
        const ports: Array<number | undefined> = []
        const url = yield* serve(async (request, response) => {
          ports.push(request.socket.remotePort)
          const headers = request.headers as Record<string, string>
          const answer = await fetch(server.url + request.url, { method: "POST", headers, body: await text(request) })
          response.end(await answer.text())
        })
        expect(yield* world.run(layer(url))).toMatchObject({ output: "Done" })
        expect(ports).toEqual([ports[0], ports[0]])
      })
    )

    it.scopedLive("follows a redirect", () =>
      Effect.gen(function* () {
        const [world, server] = [yield* makeWorld(), yield* LoopbackServer.make(["Done"])]
        const url = yield* serve(({ url }, response) => response.writeHead(307, { location: server.url + url }).end())
        expect(yield* world.run(layer(url))).toMatchObject({ output: "Done" })
      })
    )

    it.scopedLive.each([
      ["gzip", gzipSync],
      ["deflate", deflateSync],
      ["br", brotliCompressSync]
    ] as const)("reads an answer that a gateway compressed with %s", ([encoding, compress]) =>
      Effect.gen(function* () {
        const [world, server] = [yield* makeWorld(), yield* LoopbackServer.make(["Done"])]
        const url = yield* serve(async (request, response) => {
          const headers = request.headers as Record<string, string>
          const answer = await fetch(server.url + request.url, { method: "POST", headers, body: await text(request) })
          response.writeHead(200, { "content-encoding": encoding }).end(compress(await answer.text()))
        })
        expect(yield* world.run(layer(url))).toMatchObject({ output: "Done" })
      })
    )

    it.scopedLive.each<readonly [string, object, RequestListener]>([
      ["no answer", { reason: "network" }, (_, response) => response.destroy()],
      [
        "a stream that breaks",
        { reason: "network" },
        (_, response) => response.write(":\n\n", () => response.destroy())
      ],
      [
        "a compressed stream that breaks",
        { reason: "network" },
        (_, response) =>
          response.setHeader("content-encoding", "gzip").write(gzipSync(":").subarray(0, 12), () => response.destroy())
      ],
      [
        "a refusal",
        {
          reason: "rate_limit",
          retryAfterMillis: 7_000,
          requestId: "req_1",
          message: expect.not.stringMatching("dummy")
        },
        (_, response) =>
          response.writeHead(429, { "Retry-After": "7", "X-Request-Id": "req_1" }).end('{"message":"Slow, dummy-key"}')
      ]
    ])("classifies %s", ([, error, listener]) =>
      Effect.gen(function* () {
        const world = yield* makeWorld()
        expect(yield* world.run(layer(yield* serve(listener)))).toMatchObject({ error })
      })
    )
  })
}
