import * as OpenApi from "@effect/platform/OpenApi"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Layer from "effect/Layer"
import { Api, Authenticator } from "effect-harness/http"
import { SignJWT } from "jose"
import { describe, expect, it } from "vitest"
import { entries, keys, serve } from "./support.js"

const secret = "a secret for tests, 32 bytes or more"
const authenticator = Layer.provide(
  Authenticator.layerConfig,
  Layer.setConfigProvider(
    ConfigProvider.fromJson({
      HARNESS_API_KEYS: JSON.stringify(entries),
      HARNESS_JWT_ISSUER: "issuer",
      HARNESS_JWT_AUDIENCE: "harness",
      HARNESS_JWT_SECRET: secret
    })
  )
)

const token = (expiry: number | string, key = secret) =>
  new SignJWT({ tenant_id: "acme", sub: "kim", scope: "harness:read harness:start harness:approve harness:delete" })
    .setProtectedHeader({ alg: "HS256" })
    .setIssuer("issuer")
    .setAudience("harness")
    .setExpirationTime(expiry)
    .sign(Buffer.from(key))

const readers = { allowed: "reader", refused: ["starter", "approver", "nobody"] }
const deleters = { allowed: "deleter", refused: ["kim", "ann", "nobody"] }
const approvers = { allowed: "approver", refused: ["reader", "starter", "nobody"] }

/** Each is tried against sam's run r1, which waits for an answer or else was limited. */
const routes = {
  "GET /v1/me": { allowed: "nobody", refused: [] },
  "POST /v1/runs": {
    allowed: "starter",
    refused: ["reader", "approver", "nobody"],
    body: () => ({ agent: "clerk", runId: "r2", task: "greet" })
  },
  "GET /v1/runs": readers,
  "DELETE /v1/runs": { ...deleters, query: "?agent=clerk&includeOpen=true" },
  "DELETE /v1/runs/{runId}": { ...deleters, query: "?includeOpen=true" },
  "GET /v1/usage": readers,
  "GET /v1/inbox": readers,
  "GET /v1/runs/{runId}": readers,
  "GET /v1/runs/{runId}/events": { ...readers, query: "?follow=false" },
  "GET /v1/runs/{runId}/audit": readers,
  "POST /v1/runs/{runId}/decide": { ...approvers, body: (pendingId) => ({ pendingId, verdict: "approve" }) },
  "POST /v1/runs/{runId}/settle": {
    ...approvers,
    task: "lose",
    body: (pendingId) => ({ pendingId, resolution: "done" })
  },
  "POST /v1/runs/{runId}/cancel": { ...approvers, body: () => ({}) },
  "POST /v1/runs/{runId}/migrate": { ...approvers, body: () => ({}) },
  "POST /v1/runs/{runId}/retry": { ...approvers, isLimited: true, body: () => ({}) }
}

/** Their tests are with those of waits and chats. */
const requesters = [
  "POST /v1/runs/{runId}/answer",
  "POST /v1/runs/{runId}/send",
  "POST /v1/agents/{agent}/chat",
  "GET /v1/agents/{agent}/chat/{chatId}/stream",
  "POST /v1/agents/{agent}/ag-ui"
]

it("opens the requester's routes to no other permission", async () => {
  const { call } = await serve()
  for (const [method, path] of requesters.map((name) => name.replace(/[{}]/g, "").split(" "))) {
    const statuses = [undefined, "reader", "approver"].map(async (who) => (await call(who, method, path)).status)
    expect(await Promise.all(statuses), path).toEqual([401, 403, 403])
  }
})

it("tries every route that the API has, and only health and callbacks are open", () => {
  const operations = Object.entries(OpenApi.fromApi(Api).paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { security }]) => ({ name: `${method.toUpperCase()} ${path}`, security }))
  )
  const named = (secured: boolean) =>
    operations.filter(({ security }) => security.length > 0 === secured).map(({ name }) => name)
  expect(named(true).sort()).toEqual([...Object.keys(routes), ...requesters].sort())
  expect(named(false)).toEqual(["GET /health", "POST /v1/callbacks/{token}"])
})

describe.each(Object.entries(routes))("%s", (name, route) => {
  const [method, template] = name.split(" ")

  const prepare = async () => {
    const server = await serve({ authenticator })
    const limited = async () => {
      await server.call("sam", "POST", "/v1/runs", { agent: "clerk", runId: "r1", task: "x", budget: { maxSteps: 0 } })
      await server.reaches("r1", "limited")
    }
    const pendingId = await (route.isLimited ? limited() : server.paused("r1", route.task))
    const before = await server.get("r1")
    const attempt = (who, headers?, runId = "r1") =>
      server.call(
        who,
        method,
        template.replace("{runId}", runId) + (route.query ?? ""),
        route.body?.(pendingId),
        headers
      )
    const expectNoChange = async () => {
      expect(await server.get("r1")).toEqual(before)
      expect((await server.call("sam", "GET", "/v1/runs")).body.runs).toHaveLength(1)
      expect(server.paid).toEqual([])
    }
    return { attempt, expectNoChange }
  }

  it("answers 401 to no credential, a bad one and an expired one", async () => {
    const { attempt, expectNoChange } = await prepare()
    const answers = [
      [await attempt(undefined), /Authorization: Bearer/],
      [await attempt(undefined, { authorization: `Digest ${keys.kim}` }), /Authorization: Bearer/],
      [await attempt(`${keys.kim}x`), /not known/],
      [await attempt(entries[1].hash), /not known/],
      [await attempt("expired"), /expired at 2001/],
      [await attempt(await token("1h", "another secret, also 32 bytes or more")), /signature/],
      [await attempt(await token(1_000_000_000)), /expired/]
    ]
    for (const [{ status, headers, body }, message] of answers) {
      expect([status, headers.get("www-authenticate")]).toEqual([401, "Bearer"])
      expect(body).toEqual({ _tag: "Unauthenticated", message: expect.stringMatching(message) })
    }
    await expectNoChange()
  })

  it("answers 403 without its permission, and needs no other", async () => {
    const { attempt, expectNoChange } = await prepare()
    for (const who of route.refused) {
      expect(await attempt(who), who).toMatchObject({ status: 403, body: { _tag: "Forbidden" } })
    }
    await expectNoChange()
    expect((await attempt(route.allowed)).status).toBeOneOf([200, 202, 204])
  })

  it("takes a good JWT", async () => {
    const { attempt } = await prepare()
    expect((await attempt(await token("1h"))).status).toBeOneOf([200, 202, 204])
  })

  it("shows another tenant nothing, and lets it change nothing", async () => {
    const { attempt, expectNoChange } = await prepare()
    const { status, body } = await attempt("outsider")
    if (template.includes("{runId}")) {
      const absent = await attempt("outsider", {}, "r0")
      expect([status, body]).toEqual([404, { ...absent.body, message: absent.body.message.replace("r0", "r1") }])
    } else {
      expect(status).toBeOneOf([200, 202])
      expect(JSON.stringify(body)).not.toMatch(/acme|r1/)
    }
    await expectNoChange()
  })
})

describe("identity", () => {
  it.each(["tenantId", "actorId", "roles"])("refuses %s in any body", async (field) => {
    const { call, paused, paid } = await serve()
    const pendingId = await paused("r1", "payLarge")
    const claim = { [field]: field === "roles" ? ["finance"] : "cfo" }
    for (const [name, { body }] of Object.entries(routes).filter(([, route]) => route.body)) {
      const answer = await call("kim", "POST", name.slice(5).replace("{runId}", "r1"), { ...body(pendingId), ...claim })
      expect(answer, name).toMatchObject({ status: 400, body: { message: expect.stringContaining(field) } })
    }
    expect(paid).toEqual([])
  })

  it("refuses a tenant in the query", async () => {
    const { call, paused } = await serve()
    await paused("r1")
    expect((await call("outsider", "GET", "/v1/runs?tenantId=acme")).status).toBe(400)
  })

  it("records the credential's tenant, actor and roles", async () => {
    const { start, get } = await serve()
    await start("r1", "greet", "cfo")
    expect((await get("r1")).request).toMatchObject({ tenantId: "acme", actorId: "cfo", roles: ["finance"] })
  })

  it("lets a caller with only start cancel their own run", async () => {
    const { call, paused } = await serve()
    await paused("r1", "pay", "starter")
    expect((await call("starter", "POST", "/v1/runs/r1/cancel")).body).toEqual({ status: "cancelled" })
  })
})
