import * as HttpApp from "@effect/platform/HttpApp"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { Harness } from "effect-harness"
import { Authenticator, Server } from "effect-harness/http"
import { expect, it } from "vitest"
import { allMessagesOf, clientOf, eventually, everything, keys, messagesOf, serve } from "./support.js"

const path = "/v1/runs/r1/events"

const recordedIn = async ({ runtime }) => [
  ...(await runtime.runPromise(Stream.runCollect(Harness.events({ tenantId: "acme", runId: "r1" }))))
]

it.each([1, 2, 5])("gives every event once to a client that drops after each %i", async (batch) => {
  const server = await serve()
  await server.start("r1", "pay pay pay")
  const seen = []
  let connections = 0
  for (let ended = false; !ended; connections++) {
    const headers = seen.length === 0 ? {} : { "last-event-id": seen.at(-1).id }
    const response = await server.send("reader", "GET", `${path}?after=-1`, undefined, headers)
    ended = response.status === 204
    let taken = 0
    for await (const message of messagesOf(response)) {
      if (message.event === "end") break
      seen.push(message)
      // The run goes on while the client is away.
      const { kind, data } = message.data
      if (kind === "approval.requested") {
        await server.call("kim", "POST", "/v1/runs/r1/decide", { pendingId: data.pendingId, verdict: "approve" })
      }
      if (++taken === batch) break
    }
  }
  const recorded = await recordedIn(server)
  expect(seen.map(({ data }) => data)).toEqual(recorded)
  expect(seen.map(({ id }) => Number(id))).toEqual(recorded.map((_, sequence) => sequence))
  expect([recorded.at(-1).kind, server.paid.length]).toEqual(["run.completed", 3])
  expect(connections).toBeGreaterThan(recorded.length / batch)
})

it("keeps line breaks in a task from forging an event", async () => {
  const server = await serve()
  const task = "x\n\nid: 99\r\nevent: end\rdata: {}\n\n\u2028 😀"
  await server.start("r1", task)
  const messages = await allMessagesOf(await server.send("sam", "GET", path))
  expect(messages[0].data.data.request.task).toBe(task)
  expect(messages).toHaveLength((await recordedIn(server)).length + 1)
})

it("stops at the present without follow, and refuses a place that the run has not reached", async () => {
  const { paused, send, call } = await serve()
  await paused("r1")
  const messages = await allMessagesOf(await send("sam", "GET", `${path}?follow=false&after=1`))
  expect([messages[0].id, messages.at(-2).data.kind, messages.at(-1).event]).toEqual(["2", "run.paused", "end"])
  for (const id of ["500", "x", "1.5", "-2"]) {
    expect((await call("sam", "GET", path, undefined, { "last-event-id": id })).status, id).toBe(400)
  }
})

it("ends a stream whose credential is withdrawn", async () => {
  let valid = true
  const authenticate = () =>
    valid
      ? Effect.succeed({ tenantId: "acme", actorId: "sam", roles: [], permissions: everything })
      : new Authenticator.Unauthenticated({ message: "Withdrawn" })
  const authenticator = Layer.succeed(Authenticator.Authenticator, { authenticate })
  const { paused, url } = await serve({ authenticator, server: { heartbeat: 20 } })
  await paused("r1")
  const withdraw = Effect.sync(() => {
    valid = false
  })
  const events = clientOf(url, keys.sam).events({ runId: "r1" })
  expect(await Effect.runPromise(Effect.flip(Stream.runForEach(events, () => withdraw)))).toMatchObject({
    _tag: "Unauthenticated",
    message: "Withdrawn"
  })
})

it("limits a tenant's open streams, and frees a place when one is dropped", async () => {
  const { paused, send } = await serve({ server: { maxStreamsPerTenant: 1 } })
  await paused("r1")
  const first = await send("sam", "GET", path)
  expect([first.status, (await send("kim", "GET", path)).status]).toEqual([200, 429])
  expect((await send("outsider", "GET", path)).status).toBe(404)
  await first.body.cancel()
  await eventually(async () => (await send("kim", "GET", `${path}?follow=false`)).status).toBe(200)
})

it("closes open streams on shutdown, with no end event, so that clients reconnect", async () => {
  const { paused, send, runtime } = await serve()
  await paused("r1")
  const messages = allMessagesOf(await send("sam", "GET", path))
  await runtime.dispose()
  expect((await messages).map(({ event }) => event)).not.toContain("end")
})

it("keeps no place for a HEAD request to a web handler", async () => {
  const { runtime, paused } = await serve()
  await paused("r1")
  const request = { method: "HEAD", headers: { authorization: `Bearer ${keys.kim}` } }
  const askTwice = async (handler) => {
    const head = async () => (await handler(new Request("http://localhost/v1/runs/r1/events", request))).status
    expect(await head()).toBe(200)
    await eventually(head).toBe(200)
  }
  await Server.makeApp({ maxStreamsPerTenant: 1 }).pipe(
    Effect.flatMap((app) => Effect.promise(() => askTwice(HttpApp.toWebHandler(app)))),
    Effect.scoped,
    runtime.runPromise
  )
})
