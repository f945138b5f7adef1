import { AsyncLocalStorage } from "node:async_hooks"
import { execFile } from "node:child_process"
import { join } from "node:path"
import { promisify } from "node:util"
import { defineAgent, defineTool, InvalidDefinition, type Principal } from "effect-harness/promise"
import { Hono } from "hono"
import { expect, it } from "vitest"
import { z } from "zod"
import { folderForTest } from "../support/temporary.js"
import { collect, open, paused, request, sam, scripted } from "./scripted.js"

const refund = defineTool("refund", { description: "Refund", input: z.object({}), effect: "write", run: () => "paid" })
const agents = [defineAgent("support", { instructions: "Help.", tools: [refund] })] as const
const model = scripted(["refund", {}])

const kim: Principal = { tenantId: "acme", actorId: "kim", roles: [], permissions: ["read"] }
const authenticate = async (token: string) => {
  if (token === "breaks") throw new Error("The directory is down")
  return token === "kim" ? kim : undefined
}
const get = (path: string, token = "kim") =>
  new Request(`http://localhost${path}`, { headers: { authorization: `Bearer ${token}` } })

it("the Hono example starts, pauses and finishes a run, and its process ends by itself", async () => {
  const home = folderForTest()
  const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", "examples/any-stack/hono.ts"], {
    cwd: join(import.meta.dirname, "../.."),
    env: { HOME: home }
  })
  expect(stdout).toMatch(/^run.started\n.*run.paused\n.*approval.decided\n.*run.completed\n$/s)
  expect(stdout.match(/Paid 18000 cents/g)).toHaveLength(1)
})

it("answers by the credential, and under its base path only", async () => {
  const handle = (await open({})).handler({ agents, authenticate, basePath: "/api/agents/" })
  const statusOf = async (path: string, token?: string) => (await handle(get(path, token))).status
  expect(await (await handle(get("/api/agents/v1/me"))).json()).toMatchObject({ actorId: "kim" })
  expect(await statusOf("/api/agents/v1/me", "nobody")).toBe(401)
  expect(await statusOf("/api/agents/v1/me", "breaks")).toBe(503)
  expect(await statusOf("/v1/me")).toBe(404)
  expect(await statusOf("/api/agents/")).toBe(200)
  expect((await handle(get("/api/agents"))).headers.get("location")).toBe("./agents/")
})

const byCookie = (_: string, { headers }: Request) => (headers.get("cookie") === "id=kim" ? kim : undefined)

it("gives authenticate the request, under a base path too", async () => {
  const handle = (await open({})).handler({ agents, authenticate: byCookie, basePath: "/api" })
  const me = (cookie: string) => handle(new Request("http://localhost/api/v1/me", { headers: { cookie } }))
  expect(await (await me("id=kim")).json()).toMatchObject({ actorId: "kim" })
  expect((await me("id=nobody")).status).toBe(401)
})

it("does not ask a function of the token alone when there is none", async () => {
  const handle = (await open({})).handler({ agents, authenticate: (token) => (token === "" ? kim : undefined) })
  expect((await handle(new Request("http://localhost/v1/me"))).status).toBe(401)
})

it.each<[Record<string, string>, number]>([
  [{}, 202],
  [{ "sec-fetch-site": "same-origin", origin: "https://proxy.example" }, 202],
  [{ origin: "http://localhost" }, 202],
  [{ "sec-fetch-site": "cross-site", origin: "https://shop.example" }, 202],
  [{ "sec-fetch-site": "cross-site", origin: "https://other.example" }, 401],
  [{ "sec-fetch-site": "same-site", origin: "http://sub.localhost" }, 401],
  [{ origin: "https://other.example" }, 401],
  [{ origin: "null" }, 401]
])("answers a start by cookie with %j as %i", async (from, status) => {
  const handle = (await open({})).handler({
    agents,
    authenticate: (token, request) => byCookie(token, request) && { ...kim, permissions: ["start"] },
    allowedOrigins: ["https://shop.example"]
  })
  const headers = { ...from, cookie: "id=kim", "content-type": "application/json" }
  const body = JSON.stringify({ agent: "support", runId: "r1", task: "Hello" })
  expect((await handle(new Request("http://localhost/v1/runs", { method: "POST", headers, body }))).status).toBe(status)
})

it("calls authenticate in each request's own async context, and limits each actor apart", async () => {
  const user = new AsyncLocalStorage<string>()
  const authenticate = () => ({ ...kim, actorId: user.getStore() ?? "nobody" })
  const handle = (await open({})).handler({ agents, authenticate, maxRequestsPerMinute: 1 })
  const me = (name: string) => user.run(name, handle, new Request("http://localhost/v1/me"))
  const names = ["ann", "bob", "cyd"]
  const seen = await Promise.all(names.map(async (name) => (await (await me(name)).json()).actorId))
  expect(seen).toEqual(names)
  expect((await me("ann")).status).toBe(429)
})

it("ends an event stream once its cookie has lapsed", async () => {
  const harness = await open({ model })
  await harness.run(agents[0], request)
  let checks = 0
  const handle = harness.handler({
    agents,
    authenticate: (token, request) => (++checks < 3 ? byCookie(token, request) : undefined),
    heartbeat: 5
  })
  const stream = await handle(new Request("http://localhost/v1/runs/r1/events", { headers: { cookie: "id=kim" } }))
  expect([await stream.text(), checks]).toEqual([expect.stringContaining("Unauthenticated"), 3])
})

it("can be mounted by a framework that takes the prefix off", async () => {
  const app = new Hono().mount("/agents", (await open({})).handler({ agents, authenticate }))
  expect((await app.request(get("/agents/v1/runs"))).status).toBe(200)
})

it("resumes a run that the library started and answered, with no request", async () => {
  const harness = await open({ model })
  const { entry } = paused(await harness.run(agents[0], request))
  await harness.decide({ ...entry, actorId: "kim", verdict: "approve" })
  harness.handler({ agents, authenticate, sweepInterval: 10 })
  expect((await collect(harness.events({ ...sam, follow: true }))).at(-1)?.kind).toBe("run.completed")
})

it("close ends an open event stream, and later requests get 503", async () => {
  const harness = await open({ model })
  await harness.run(agents[0], request)
  const handle = harness.handler({ agents, authenticate })
  const stream = await handle(get("/v1/runs/r1/events"))
  const read = stream.text()
  await harness.close()
  expect(await read).not.toContain("event: end")
  expect((await handle(get("/v1/runs"))).status).toBe(503)
})

it.each([
  { agents: [] },
  { authenticate: undefined },
  { maxBodyBytes: -1 },
  { maxRunsPerTenant: 0 },
  { chatAgent: [] }
])("refuses %j at once", async (options) => {
  const harness = await open({})
  expect(() => harness.handler({ agents, authenticate, ...options } as never)).toThrow(InvalidDefinition)
})
