import { FetchHttpClient } from "@effect/platform"
import { Effect, Redacted } from "effect"
import { Client } from "effect-harness/http"
import { expect, it } from "vitest"
import { allMessagesOf, keys, serve } from "./support.js"

it("keeps each caller's session apart unless it is shared, and lists by actor", async () => {
  const { call, reaches } = await serve()
  const start = async (who, runId, sharedSession?) =>
    (await call(who, "POST", "/v1/runs", { agent: "clerk", task: "pay", sessionId: "s", runId, sharedSession })).status
  expect([await start("sam", "a"), await start("kim", "b"), await start("sam", "c", true)]).toEqual([202, 202, 202])
  await reaches("c", "waiting_for_approval")
  expect(await start("kim", "d", true)).toBe(409)
  expect((await call("sam", "GET", "/v1/runs?sessionId=s&actorId=kim")).body.runs).toMatchObject([{ runId: "b" }])
})

it.each(["runs?agents=clerk", "inbox?status=failed"])(
  "refuses the filter in %s, which it does not have",
  async (path) => {
    expect((await (await serve()).call("sam", "GET", `/v1/${path}`)).status).toBe(400)
  }
)

it("has a client that drops a spread identity, and never a field that would change an approval", async () => {
  const { url, paused, paid, reaches } = await serve()
  const client = Effect.runSync(
    Effect.provide(Client.make({ url, token: Redacted.make(keys.kim) }), FetchHttpClient.layer)
  )
  const me = await Effect.runPromise(client.me)
  const decision = { ...me, runId: "r1", pendingId: await paused("r1"), verdict: "approve" } as const
  expect((await Effect.runPromise(client.inbox(me))).runs).toHaveLength(1)
  expect((await Effect.runPromise(Effect.flip(client.decide({ ...decision, cents: 1 })))).message).toContain("cents")
  expect(paid).toEqual([])
  await Effect.runPromise(client.decide(decision))
  await reaches("r1", "succeeded")
})

it("describes events only when asked", async () => {
  const { send, paused } = await serve()
  await paused("r1")
  const first = async (query) =>
    (await allMessagesOf(await send("sam", "GET", `/v1/runs/r1/events?follow=false${query}`)))[0].data
  expect(await first("")).not.toHaveProperty("description")
  expect((await first("&describe=true")).description).toMatchObject({ label: "task", text: "pay" })
})
