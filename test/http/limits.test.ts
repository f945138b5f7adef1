import { it } from "@effect/vitest"
import { Effect, Layer, TestClock } from "effect"
import { RunStore } from "effect-harness"
import { expect } from "vitest"
import { makeRateLimit } from "../../src/http/rateLimit.js"
import { allMessagesOf, serve } from "./support.js"

it.each([
  ["a list", Array(20_001).fill(0)],
  ["an object", Object.fromEntries(Array.from({ length: 20_001 }, (_, index) => [index, ""]))],
  ["many short lists", Array(200).fill(Array(101).fill(0))]
])("refuses a body that is too wide, by %s", async (_, output) => {
  const { call } = await serve()
  for (const path of ["", "/r1/decide", "/r1/settle", "/r1/cancel"]) {
    expect(await call("sam", "POST", `/v1/runs${path}`, { output })).toMatchObject({
      status: 413,
      body: { _tag: "BodyTooLarge", limit: 20_000, message: expect.stringContaining("20000 JSON values") }
    })
  }
})

it("counts no punctuation inside a string", async () => {
  const { start } = await serve({ server: { maxBodyValues: 3 } })
  expect((await start("r1", '\\",[{'.repeat(300))).status).toBe(202)
  expect((await start("r2", "\\")).status).toBe(202)
})

it("limits each credential apart, and says when to come back", async () => {
  const { call, start } = await serve({ server: { maxRequestsPerMinute: 2 } })
  await Promise.all([call("sam", "GET", "/v1/me"), call("sam", "GET", "/v1/me")])
  const { status, headers, body } = await start("r1", "greet")
  expect([status, body._tag]).toEqual([429, "RateLimited"])
  expect(body.message).toContain(`Try again in ${headers.get("retry-after")} s`)
  expect((await call("kim", "GET", "/v1/runs")).body.runs).toEqual([])
  expect((await call("sam", "GET", "/health")).status).toBe(200)
})

it.effect("lets a credential in again at its rate, and saves up no more than a minute's worth", () =>
  Effect.gen(function* () {
    const admit = makeRateLimit(6)
    const admitted = Effect.map(Effect.allSuccesses(Array(20).fill(admit("key"))), ({ length }) => length)
    const counts = [yield* admitted]
    for (const seconds of [9, 1, 45, 10, 3_600]) {
      yield* TestClock.adjust(`${seconds} seconds`)
      counts.push(yield* admitted)
    }
    expect(counts).toEqual([6, 0, 1, 4, 1, 6])
  })
)

it("reads few journals at once for a tenant, and none for an idle stream or an inbox that it has shown", async () => {
  const seen = { reading: 0, most: 0, entries: 0, isWatching: false }
  const watched = (store: RunStore.Service): RunStore.Service => ({
    ...store,
    load: (key, from) =>
      Effect.gen(function* () {
        const stored = yield* store.load(key, from)
        if (!seen.isWatching || !stored?.entries.length) return stored
        seen.entries += stored.entries.length
        seen.most = Math.max(seen.most, ++seen.reading)
        yield* Effect.sleep(10)
        seen.reading--
        return stored
      })
  })
  const store = Layer.provide(
    Layer.effect(RunStore.RunStore, Effect.map(RunStore.RunStore, watched)),
    RunStore.layerMemory
  )
  const { send, paused, get } = await serve({ store })
  await paused("r1")
  await send("sam", "GET", "/v1/inbox")
  const { head } = await get("r1")
  seen.isWatching = true

  expect((await (await send("sam", "GET", "/v1/inbox")).json()).runs).toMatchObject([{ task: "pay" }])
  const idle = await send("sam", "GET", `/v1/runs/r1/events?after=${head.sequence}`)
  expect(seen.entries).toBeLessThanOrEqual(1)
  await idle.body.cancel()

  const whole = async () => (await allMessagesOf(await send("sam", "GET", "/v1/runs/r1/events?follow=false"))).length
  const lengths = await Promise.all(
    Array.from({ length: 20 }, async () => (await Promise.all([whole(), get("r1")]))[0])
  )
  expect(new Set(lengths)).toEqual(new Set([head.sequence + 2]))
  expect(seen.most).toBe(1)

  const command = async (name) => (await send("sam", "POST", `/v1/runs/r1/${name}`)).status
  const statuses = await Promise.all(["retry", "cancel", "cancel", "retry", "cancel"].map(command))
  expect([statuses, seen.most]).toEqual([[400, 200, 200, 400, 200], 1])
})
