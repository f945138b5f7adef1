import { createServer } from "node:http"
import * as HttpApi from "@effect/platform/HttpApi"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint"
import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as HttpApp from "@effect/platform/HttpApp"
import * as HttpRouter from "@effect/platform/HttpRouter"
import * as HttpServer from "@effect/platform/HttpServer"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { Server } from "effect-harness/http"
import { expect, it, onTestFinished } from "vitest"
import { makeWorld } from "../app/world.js"
import { callerOf, clientOf, keys, layerBelowServer, serve } from "./support.js"

it.each([undefined, ""])("binds to loopback when the host is %j", async (host) => {
  const { url, call } = await serve({ server: { host } })
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/)
  expect((await call(undefined, "GET", "/health")).body).toEqual({ status: "ok" })
})

it("names the port that is taken", async () => {
  const { port } = new URL((await serve()).url)
  await expect(serve({ server: { port: Number(port) } })).rejects.toThrow(`port ${port}: listen EADDRINUSE`)
})

it("does not start without an authenticator", async () => {
  await expect(serve({ authenticator: Layer.empty })).rejects.toThrow("effect-harness/Authenticator")
})

it("refuses a limit that would be no limit", () => {
  expect(() => Server.layer({ maxBodyBytes: Number.NaN })).toThrow("maxBodyBytes must be finite and above 0")
})

it("describes itself in OpenAPI, with every reference resolved", async () => {
  const { body } = await (await serve()).call(undefined, "GET", "/openapi.json")
  const { requestBody, responses } = body.paths["/v1/runs"].post
  expect(requestBody.content["application/json"].schema.required).toEqual(["agent", "task"])
  expect(Object.keys(responses)).toEqual(["202", "400", "401", "403", "409", "413", "422", "429", "500", "503"])
  expect(Object.keys(body.paths["/v1/runs/{runId}/decide"].post.responses)).toContain("409")
  for (const [, name] of JSON.stringify(body).matchAll(/"\$ref":"#\/components\/schemas\/([^"]+)"/g)) {
    expect(body.components.schemas).toHaveProperty([name])
  }
})

it("serves the console under a strict policy, unless it is turned off", async () => {
  const { call } = await serve()
  const { status, headers } = await call(undefined, "GET", "/")
  expect([status, headers.get("cache-control")]).toEqual([200, "no-store"])
  expect(headers.get("content-security-policy")).toMatch(
    /^default-src 'none'.*frame-ancestors 'none'.*trusted-types 'none'/
  )
  expect(headers.get("content-security-policy")).not.toContain("unsafe")
  expect((await call(undefined, "GET", "/console/..%2FServer.ts")).status).toBe(404)
  expect((await (await serve({ server: { console: false } })).call(undefined, "GET", "/")).status).toBe(404)
})

it("mounts under a prefix in the host's own router", async () => {
  const host = Effect.map(Server.makeApp(), (app) =>
    HttpRouter.empty.pipe(
      HttpRouter.get("/hello", HttpServerResponse.text("the host")),
      HttpRouter.mountApp("/agents", app),
      HttpServer.serve()
    )
  )
  const runtime = ManagedRuntime.make(
    Layer.unwrapScoped(host).pipe(
      Layer.provideMerge(NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: 0 })),
      Layer.provide(layerBelowServer(makeWorld().app))
    )
  )
  onTestFinished(() => runtime.dispose())
  const url = `http://127.0.0.1:${(await runtime.runPromise(HttpServer.HttpServer)).address.port}`
  const client = clientOf(`${url}/agents`, keys.sam)
  const { runId } = await Effect.runPromise(client.start({ agent: "clerk", task: "greet" }))
  expect([...(await Effect.runPromise(Stream.runCollect(client.events({ runId }))))].at(-1).kind).toBe("run.completed")
  expect((await callerOf(url).call(undefined, "GET", "/hello")).body).toBe("the host")
  expect((await fetch(`${url}/agents`)).url).toBe(`${url}/agents/`)
  const document = await fetch(`${url}/agents/openapi.json`)
  expect(new URL((await document.json()).servers[0].url, document.url).href).toBe(`${url}/agents/`)
})

it("shares no routes with an HttpApi of the host's", async () => {
  const hello = HttpApiEndpoint.get("hello", "/hello").addSuccess(Schema.String)
  const api = HttpApi.make("host").add(HttpApiGroup.make("host").add(hello))
  const handlers = HttpApiBuilder.group(api, "host", (group) => group.handle("hello", () => Effect.succeed("the host")))
  const mount = HttpApiBuilder.Router.use((router) =>
    Effect.flatMap(Server.makeApp(), (app) => router.mountApp("/agents", app))
  )
  const { handler, dispose } = HttpApiBuilder.toWebHandler(
    Layer.mergeAll(Layer.provide(HttpApiBuilder.api(api), [handlers, mount]), HttpServer.layerContext).pipe(
      Layer.provide(layerBelowServer(makeWorld().app))
    )
  )
  onTestFinished(dispose)
  const statusOf = async (path) => (await handler(new Request(`http://localhost${path}`))).status
  const paths = ["/hello", "/agents/health", "/agents/v1/me", "/health", "/agents/hello"]
  expect(await Promise.all(paths.map(statusOf))).toEqual([200, 200, 401, 404, 404])
})

it("answers web Requests, for a host that is not on Effect", () =>
  Effect.gen(function* () {
    const handler = HttpApp.toWebHandler(yield* Server.makeApp())
    const post = (path, body?) =>
      Effect.promise(() =>
        handler(
          new Request(`http://localhost${path}`, {
            method: "POST",
            body,
            headers: { authorization: `Bearer ${keys.sam}` }
          })
        )
      )
    expect((yield* post("/v1/runs", '{"agent":"clerk","runId":"r1","task":"pay"}')).status).toBe(202)
    expect((yield* post("/v1/runs/r1/cancel")).status).toBe(200)
  }).pipe(Effect.scoped, Effect.provide(layerBelowServer(makeWorld().app)), Effect.runPromise))
