import { once } from "node:events"
import { createServer, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { text } from "node:stream/consumers"
import { Layer, Logger, Redacted } from "effect"
import { Webhook } from "effect-harness/http"
import { Webhook as Verifier } from "standardwebhooks"
import { expect, it, onTestFinished } from "vitest"
import { jsonLines, pay, scene, withoutApp } from "../cli/support.js"

const secretOf = (fill: number) => `whsec_${Buffer.alloc(32, fill).toString("base64")}`
const [secret, nextSecret] = [secretOf(1), secretOf(2)]
const eventually = <A>(read: () => A) => expect.poll(read, { timeout: 20_000, interval: 20 })

interface Body {
  readonly type: string
  readonly data: { readonly tenantId: string; readonly event: { readonly runId: string; readonly sequence: number } }
}

/** A receiver that takes what is rightly signed, unless it is given a fault to show instead. */
const receiver = async () => {
  const state = { fault: undefined as ((response: ServerResponse) => unknown) | undefined, paths: [] as Array<string> }
  const taken = new Map<string, Body>()
  const server = createServer(async (request, response) => {
    const [body, headers] = [await text(request).catch(() => ""), request.headers as Record<string, string>]
    state.paths.push(request.url ?? "")
    if (state.fault || body === "") return state.fault?.(response)
    new Verifier(nextSecret).verify(body, headers)
    taken.set(headers["webhook-id"] ?? "", new Verifier(secret).verify(body, headers) as Body)
    response.writeHead(204).end()
  })
  const listen = (port: number) => once(server.listen(port, "127.0.0.1"), "listening")
  const close = () => new Promise<void>((resolve) => server.close(() => resolve()).closeAllConnections())
  await listen(0)
  onTestFinished(close)
  const { port } = server.address() as AddressInfo
  return { state, taken, close, reopen: () => listen(port), url: `http://127.0.0.1:${port}/hook?code=hush` }
}

const hooked = (url: string, settings: Partial<Webhook.Options>) => {
  const secrets = [nextSecret, secret].map(Redacted.make)
  const hook = Webhook.layer({
    name: "crm",
    url,
    secret: secrets,
    backoff: 10,
    maxBackoff: 20,
    pollInterval: 10,
    ...settings
  })
  const subscriptions = [Layer.provide(hook, Logger.remove(Logger.defaultLogger))]
  return scene({ script: [{ calls: [pay(500)] }, "Paid."], app: { subscriptions } })
}

it("a receiver that is down, slow or failing gets every event later, in order, across a restart of the sender", async () => {
  const { state, taken, close, reopen, url } = await receiver()
  const { cli, serve } = hooked(url, { timeout: 1_000, maxAttempts: 100_000 })
  await close()
  const first = await serve()
  expect((await cli("run pay --id r1")).code).toBe(0)
  for (const fault of [(response: ServerResponse) => response.writeHead(500).end(), () => {}]) {
    const before = state.paths.length
    state.fault = fault
    if (before === 0) await reopen()
    await eventually(() => state.paths.length).toBeGreaterThan(before + 1)
  }
  await first.interrupt()
  expect((await cli("run pay --id r2")).code).toBe(0)
  state.fault = undefined
  await serve()

  for (const runId of ["r1", "r2"]) {
    const events = jsonLines((await cli(`show ${runId} --json`)).stdout)
    await eventually(() => [...taken.values()].filter(({ data }) => data.event.runId === runId)).toEqual(
      events.map((event) => ({ type: event.kind, timestamp: event.occurredAt, data: { tenantId: "acme", event } }))
    )
  }
})

it("follows no redirect, and its dead letters are read and sent again from the command line", async () => {
  const { state, taken, url } = await receiver()
  const { cli, json, serve } = hooked(url, { kinds: ["run.completed"], maxAttempts: 2 })
  state.fault = (response) => response.writeHead(307, { location: "/elsewhere" }).end("the answer's body")
  await serve()
  for (const id of ["r1", "r2"]) await cli(`run pay --id ${id}`)
  await eventually(() => json("subscriptions list", withoutApp)).toMatchObject([{ name: "crm", waiting: 0, dead: 2 }])
  expect(new Set(state.paths)).toEqual(new Set(["/hook?code=hush"]))
  const { stdout } = await cli("subscriptions dead crm", withoutApp)
  expect(stdout).toMatch(/run.completed, \d+ of run r1 of tenant acme.*2 times.*answered 307.*2 dead letters/s)
  expect(stdout).not.toMatch(/hush|body/)

  state.fault = undefined
  expect((await cli("subscriptions redeliver crn")).stderr).toContain("The store has: crm")
  expect((await cli("subscriptions discard crm")).code).toBe(2)
  expect(await json("subscriptions discard crm --tenant acme --run r1 --yes")).toEqual({ discarded: 1 })
  expect(await json("subscriptions redeliver crm", withoutApp)).toEqual({ queued: 1 })
  await eventually(() => [...taken.values()]).toMatchObject([{ data: { event: { runId: "r2" } } }])
  await cli("subscriptions remove crm --yes")
  expect(await json("subscriptions list")).toEqual([])
})

it.each([
  { url: "ftp://hush.example" },
  { url: "https://user:hush@example.com" },
  { url: "hush" },
  { secret: "hush!" },
  { secret: "" },
  { secret: [] }
])("refuses %j without repeating it", (fault) => {
  const define = () => Webhook.layer({ name: "crm", url: "https://example.com", secret, ...fault })
  expect(define).toThrow(/^Webhook crm: (?!.*hush)/)
})
