import { execFile } from "node:child_process"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"
import { defineAgent, defineTool, InvalidDefinition, type Principal } from "effect-harness/promise"
import { Hono } from "hono"
import { expect, it, onTestFinished } from "vitest"
import { z } from "zod"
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
  const home = mkdtempSync(join(tmpdir(), "hono-"))
  onTestFinished(() => rmSync(home, { recursive: true }))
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
