import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { RunStore, StoreError } from "effect-harness"
import { Authenticator } from "effect-harness/http"
import { describe, expect, it } from "vitest"
import { clientOf, eventually, keys, serve } from "./support.js"

const storeWith = (change) =>
  Layer.provide(
    Layer.effect(
      RunStore.RunStore,
      Effect.map(RunStore.RunStore, (store) => ({ ...store, ...change(store) }))
    ),
    RunStore.layerMemory
  )

describe("starting", () => {
  it("answers before the run ends, and the run outlives the request", async () => {
    const { call, reaches, get, release } = await serve()
    const { status, body } = await call("sam", "POST", "/v1/runs", { agent: "clerk", task: "hold" })
    expect([status, (await get(body.runId)).status]).toEqual([202, "running"])
    release()
    await reaches(body.runId, "succeeded")
  })

  it("starts once however often the request is sent, and refuses another under its id", async () => {
    const { start, held, release, reaches } = await serve()
    const answers = await Promise.all([1, 2, 3, 4].map(() => start("r1", "hold")))
    release()
    await reaches("r1", "succeeded")
    answers.push(await start("r1", "hold"))
    expect(answers.map(({ status }) => status)).toEqual([202, 202, 202, 202, 202])
    expect(held).toEqual(["r1"])
    expect(await start("r1", "pay")).toMatchObject({ status: 409, body: { _tag: "RunConflict" } })
  })

  it.each([
    ["broken JSON", '{"agent":', 400, /not JSON/],
    ["no body", undefined, 400, /agent: is missing/],
    ["a list", "[]", 400, /must be a JSON object/],
    ["null", "null", 400, /must be a JSON object/],
    ["deep nesting", `{"agent":${"[".repeat(100_000)}${"]".repeat(100_000)}}`, 400, /./],
    ["a misspelt cap", { agent: "clerk", task: "x", budget: { maxStep: 1 } }, 400, /maxStep/],
    ["a NUL in the id", { agent: "clerk", task: "x", runId: "a\0" }, 400, /runId/],
    ["an id that has no URL", { agent: "clerk", task: "x", runId: ".." }, 400, /no URL/],
    ["an unknown agent", { agent: "constructor", task: "x" }, 422, /no agent named constructor. It has: clerk/],
    ["an unknown provider", { agent: "clerk", provider: "toString", task: "x" }, 422, /It has: fake/],
    ["a need that is not met", { agent: "clerk", task: "x", requires: ["tools", "handoffs"] }, 422, /handoffs/],
    ["an extension", { agent: "clerk", task: "x", requires: [{ schema: "acme.x", version: 2 }] }, 422, /acme.x@2/],
    ["a cost cap with no price", { agent: "clerk", task: "x", budget: { maxCostUsd: 1 } }, 422, /price/]
  ])("refuses %s", async (_, body, status, message) => {
    const { call } = await serve()
    expect(await call("sam", "POST", "/v1/runs", body)).toMatchObject({
      status,
      body: { message: expect.stringMatching(message) }
    })
    expect((await call("sam", "GET", "/v1/runs")).body.runs).toEqual([])
  })

  it("reads a body that begins with a byte order mark", async () => {
    const { call } = await serve()
    expect((await call("sam", "POST", "/v1/runs", '\uFEFF{"agent":"clerk","task":"x"}\r\n')).status).toBe(202)
  })
})

describe("limits", () => {
  const task = "x".repeat(200_000)

  it.each(["", "/r1/decide", "/r1/settle", "/r1/cancel"])("answers 413 to a long body at /v1/runs%s", async (path) => {
    const { call } = await serve({ server: { maxBodyBytes: 1_000 } })
    expect(await call("sam", "POST", `/v1/runs${path}`, { task })).toMatchObject({
      status: 413,
      body: { _tag: "BodyTooLarge", limit: 1_000 }
    })
  })

  it("answers 413 to a body of no stated length, without waiting for its end", async () => {
    const { url } = await serve({ server: { maxBodyBytes: 1_000 } })
    const body = new ReadableStream({ start: (controller) => controller.enqueue(Buffer.alloc(2_000, " ")) })
    const headers = { authorization: `Bearer ${keys.sam}` }
    const response = await fetch(`${url}/v1/runs`, { method: "POST", headers, body, duplex: "half" })
    expect([response.status, (await response.json())._tag]).toEqual([413, "BodyTooLarge"])
  })

  it("queues a tenant's starts, and answers 429 to a full queue but not to a repeat or to another tenant", async () => {
    const { call, start, release } = await serve({ dispatcher: { maxRunsPerTenant: 1, maxQueuedPerTenant: 1 } })
    const answers = []
    for (const runId of ["a", "b", "c", "d"]) answers.push(await start(runId, "hold"))
    expect((await call("sam", "GET", "/v1/runs/b")).body).toMatchObject({ status: "running", queued: true })
    expect(answers.map(({ status }) => status).sort()).toEqual([202, 202, 429, 429])
    expect(answers.find(({ status }) => status === 429).headers.get("retry-after")).toBe("1")
    expect((await start(answers.find(({ status }) => status === 202).body.runId, "hold")).status).toBe(202)
    expect((await start("a", "hold", "outsider")).status).toBe(202)
    release()
    await eventually(async () => (await start("e", "hold")).status).toBe(202)
  })
})

describe("answering", () => {
  it("resumes a decided run with no sweep, and pays once", async () => {
    const { call, paused, reaches, paid } = await serve({ dispatcher: { sweepInterval: "1 day" } })
    const decision = { pendingId: await paused("r1"), verdict: "approve" }
    const answers = await Promise.all([1, 2, 3].map(() => call("kim", "POST", "/v1/runs/r1/decide", decision)))
    expect(answers.map(({ status }) => status)).toEqual([204, 204, 204])
    await reaches("r1", "succeeded")
    expect(paid).toEqual(["acme/r1"])
    const { calls } = (await call("sam", "GET", "/v1/runs/r1/audit")).body
    expect(calls[0].approvals[0].answer).toMatchObject({ verdict: "approve", actorId: "kim" })
  })

  it("tells a caller who may not answer from an answer that comes too late", async () => {
    const { call, paused, paid, reaches } = await serve()
    const pendingId = await paused("r1", "payLarge")
    const decide = async (who, verdict, id = pendingId) => {
      const { status, body } = await call(who, "POST", "/v1/runs/r1/decide", { pendingId: id, verdict })
      return [status, body.reason ?? body._tag]
    }
    expect(await decide("sam", "approve")).toEqual([403, "self_approval"])
    expect(await decide("kim", "approve")).toEqual([403, "missing_role"])
    expect(await decide("cfo", "approve", "other")).toEqual([404, "PendingNotFound"])
    expect(await decide("cfo", "reject")).toEqual([204, undefined])
    expect(await decide("cfo", "approve")).toEqual([409, "already_decided"])
    await reaches("r1", "succeeded")
    expect(paid).toEqual([])
  })
})

describe("the typed client", () => {
  it.each(["r1", "a/b?c#d e%2F;x=1", "票".repeat(256)])("takes run %s from start to audit", async (runId) => {
    const { url, reaches } = await serve()
    const [sam, kim] = [clientOf(url, keys.sam), clientOf(`${url}/`, keys.kim)]
    const answerNext = async (answer) => {
      await reaches(runId, "waiting_for_approval")
      await eventually(async () => (await Effect.runPromise(kim.inbox())).runs.length).toBe(1)
      const [item] = (await Effect.runPromise(kim.inbox())).runs
      await Effect.runPromise(answer({ runId, pendingId: item.pending[0].id }))
      return item
    }
    expect(await Effect.runPromise(sam.start({ agent: "clerk", runId, task: "pay lose" }))).toEqual({ runId })
    const events = Effect.runPromise(Stream.runCollect(sam.events({ runId })))
    const item = await answerNext((entry) => kim.decide({ ...entry, verdict: "approve" }))
    expect(item).toMatchObject({ runId, actorId: "sam", task: "pay lose", pending: [{ reason: "money moves" }] })
    await answerNext((entry) => kim.settle({ ...entry, resolution: "done" }))

    expect([...(await events)].at(-1).kind).toBe("run.completed")
    expect((await Effect.runPromise(sam.get({ runId }))).outcome.output).toBe("Done")
    expect((await Effect.runPromise(sam.audit({ runId }))).calls).toHaveLength(2)
    expect(await Effect.runPromise(sam.cancel({ runId }))).toEqual({ status: "succeeded" })
  })

  it("fails with the server's tagged errors", async () => {
    const { url, paused } = await serve()
    const pendingId = await paused("r1")
    const tagOf = async (effect) => (await Effect.runPromise(Effect.flip(effect)))._tag
    const sam = clientOf(url, keys.sam)
    expect(await tagOf(sam.decide({ runId: "r1", pendingId, verdict: "approve" }))).toBe("DecisionRefused")
    expect(await tagOf(sam.start({ agent: "other", task: "x" }))).toBe("NotInApp")
    expect(await tagOf(sam.list({ cursor: "junk" }))).toBe("InvalidRequest")
    expect(await tagOf(Stream.runDrain(sam.events({ runId: "r0" })))).toBe("RunNotFound")
    expect(await tagOf(clientOf(url, keys.nobody).list())).toBe("Forbidden")
    expect(await tagOf(clientOf(url, keys.expired).me)).toBe("Unauthenticated")
  })

  it("pages through every run once, by status", async () => {
    const { url, paused, start, reaches } = await serve()
    for (const runId of ["a", "b", "c", "d", "e"]) await paused(runId)
    await start("f", "greet")
    await reaches("f", "succeeded")
    const seen = []
    let cursor: string | undefined
    do {
      const page = await Effect.runPromise(
        clientOf(url, keys.sam).list({ status: "waiting_for_approval", limit: 2, cursor })
      )
      seen.push(page.runs.map(({ runId }) => runId).join(""))
      cursor = page.nextCursor
    } while (cursor)
    expect(seen).toEqual(["ed", "cb", "a"])
  })
})

describe("faults", () => {
  it("answers 503 while the store is down, and says where it is only in the log", async () => {
    const down = () => new StoreError({ operation: "load", message: "db.internal refused the connection" })
    const { call, start, logged } = await serve({ store: storeWith(() => ({ load: down, list: down, append: down })) })
    const answers = [
      await call(undefined, "GET", "/health"),
      await call("sam", "GET", "/v1/runs"),
      await start("r", "")
    ]
    for (const { status, body } of answers) {
      expect([status, body.message]).toEqual([503, "The store is not answering. Try again later"])
    }
    expect(logged.join()).toContain("db.internal")
  })

  it("answers 503 for a provider that lacks its settings", async () => {
    const providers = { live: Layer.unwrapEffect(Config.string("A_SETTING_THAT_IS_NOT_SET")) }
    const { start, logged } = await serve({ app: { providers } })
    expect(await start("r1", "x")).toMatchObject({ status: 503, body: { _tag: "ServiceUnavailable" } })
    expect(logged.join()).toContain("A_SETTING_THAT_IS_NOT_SET")
  })

  it("is not healthy while the store can be read and not written", async () => {
    let isReadOnly = true
    const check = Effect.suspend(() =>
      isReadOnly ? new StoreError({ operation: "append", message: "" }) : Effect.void
    )
    const { call } = await serve({ store: storeWith(() => ({ check })) })
    expect((await call(undefined, "GET", "/health")).status).toBe(503)
    isReadOnly = false
    expect((await call(undefined, "GET", "/health")).status).toBe(200)
  })

  it("keeps the inbox open when one journal was tampered with", async () => {
    let tampered = false
    const forge = (entry) => ({ ...entry, body: entry.body.replace("money moves", "nothing moves") })
    const load = (store) => (key, from) =>
      Effect.map(store.load(key, from), (run) =>
        tampered && key.runId === "a" ? { ...run, entries: run.entries.map(forge) } : run
      )
    const { call, paused } = await serve({ store: storeWith((store) => ({ load: load(store) })) })
    await paused("a")
    await paused("b")
    tampered = true
    expect((await call("kim", "GET", "/v1/inbox")).body.runs).toMatchObject([
      { runId: "b", pending: [{ tool: "pay" }] },
      { runId: "a", pending: [{ reason: "money moves" }] }
    ])
    expect(await call("kim", "GET", "/v1/runs/a/audit")).toMatchObject({ status: 500, body: { reason: "tampered" } })
  })

  it("lets nobody in on a principal that is not well formed", async () => {
    const authenticate = () => Effect.succeed({ tenantId: "acme", actorId: "kim", roles: [], permissions: "unread" })
    const { call } = await serve({ authenticator: Layer.succeed(Authenticator.Authenticator, { authenticate }) })
    expect(await call("kim", "GET", "/v1/runs")).toMatchObject({ status: 500, body: { _tag: "InternalError" } })
  })

  it.each([
    ["/v1/nothing", 404],
    ["/v1/runs/%E0%A4%A", 404],
    ["/v1/runs/%00", 400],
    ["/v1/runs?limit=0", 400],
    ["/v1/runs?status=done", 400],
    ["/v1/inbox?limit=101", 400]
  ])("answers %s with %i and a message", async (path, status) => {
    const { call } = await serve()
    expect(await call("sam", "GET", path)).toMatchObject({ status, body: { message: expect.any(String) } })
  })
})
