import { HttpApi, HttpApiBuilder, HttpApiEndpoint, HttpApiGroup, HttpServer, OpenApi } from "@effect/platform"
import { Effect, Layer, Schema } from "effect"
import { Api, Server } from "effect-harness/http"
import { expect, it, onTestFinished } from "vitest"
import { makeWorld } from "../app/world.js"
import { keys, layerBelowServer } from "./support.js"

const own = HttpApiGroup.make("own").add(HttpApiEndpoint.get("hello", "/").addSuccess(Schema.String))
const joined = HttpApi.make("host").add(own).addHttpApi(Api.prefix("/agents"))

const host = (options?: Server.AppOptions) => {
  const handlers = HttpApiBuilder.group(joined, "own", (group) => group.handle("hello", () => Effect.succeed("hello")))
  const { handler, dispose } = HttpApiBuilder.toWebHandler(
    HttpApiBuilder.api(joined).pipe(
      Layer.provide([handlers, Server.layerHandlers(joined, options)]),
      Layer.provide(layerBelowServer(makeWorld().app)),
      Layer.merge(HttpServer.layerContext)
    )
  )
  onTestFinished(dispose)
  return (path: string, body?: object, key = keys.sam) =>
    handler(
      new Request(`http://localhost${path}`, {
        headers: { authorization: `Bearer ${key}` },
        ...(body && { method: "POST", body: JSON.stringify(body) })
      })
    )
}

it("serves a run beside the host's routes, however long its id", async () => {
  const send = host()
  const runId = "r".repeat(200)
  expect((await send("/agents/v1/runs", { agent: "clerk", runId, task: "greet" })).status).toBe(202)
  expect(await (await send(`/agents/v1/runs/${runId}/events`)).text()).toContain("run.completed")
  const hello = await send("/")
  expect([await hello.json(), hello.headers.get("cache-control")]).toEqual(["hello", null])
})

it("keeps its statuses and headers", async () => {
  const send = host({ maxRequestsPerMinute: 1 })
  const answers = [
    await send("/agents/v1/me", undefined, "bad"),
    await send("/agents/v1/runs/none"),
    await send("/agents/v1/me")
  ]
  expect(answers.map(({ status, headers }) => [status, Object.fromEntries(headers)])).toMatchObject([
    [401, { "www-authenticate": "Bearer" }],
    [404, { "cache-control": "no-store" }],
    [429, { "retry-after": expect.stringMatching(/^\d\d$/) }]
  ])
})

it("serves the console under the prefix, when asked to", async () => {
  expect((await host()("/agents/")).status).toBe(404)
  const send = host({ console: true })
  expect((await send("/agents/")).headers.get("content-type")).toMatch(/^text\/html/)
  expect((await send("/agents/console/main.js")).status).toBe(200)
  expect(await (await send("/")).json()).toBe("hello")
})

it("is in the host's OpenAPI document", () => {
  const { paths, tags } = OpenApi.fromApi(joined)
  expect(Object.keys(paths)).toEqual(expect.arrayContaining(["/", "/agents/v1/runs", "/agents/health"]))
  expect(tags.map(({ name }) => name)).toEqual(["own", "runs", "server"])
})

it("refuses an API that lacks its routes, or has replaced them", () => {
  expect(() => Server.layerHandlers(HttpApi.make("host").add(own))).toThrow("Add Api with addHttpApi")
  expect(() => Server.layerHandlers(joined.add(HttpApiGroup.make("server")))).toThrow('no group of your own "server"')
})
