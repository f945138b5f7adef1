import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Redacted from "effect/Redacted"
import { App, Dispatcher, Harness, RunStore } from "effect-harness"
import { ApiKeys, Client, Server } from "effect-harness/http"
import { createParser } from "eventsource-parser"
import { expect, onTestFinished } from "vitest"
import { makeWorld } from "../app/world.js"

export const everything = ["read", "start", "approve"] as const

const grants = {
  sam: { tenantId: "acme", actorId: "sam", permissions: everything },
  kim: { tenantId: "acme", actorId: "kim", permissions: everything },
  cfo: { tenantId: "acme", actorId: "cfo", roles: ["finance"], permissions: everything },
  reader: { tenantId: "acme", actorId: "reader", permissions: ["read"] },
  starter: { tenantId: "acme", actorId: "starter", permissions: ["start"] },
  approver: { tenantId: "acme", actorId: "approver", permissions: ["approve"] },
  ann: { tenantId: "acme", actorId: "ann", permissions: ["chat"] },
  bob: { tenantId: "acme", actorId: "bob", permissions: ["chat"] },
  deleter: { tenantId: "acme", actorId: "deleter", permissions: ["delete"] },
  nobody: { tenantId: "acme", actorId: "nobody", permissions: [] },
  expired: { tenantId: "acme", actorId: "kim", permissions: everything, expiresAt: "2001-01-01" },
  outsider: { tenantId: "globex", actorId: "kim", roles: ["finance"], permissions: [...everything, "delete"] }
}

const minted = Effect.runSync(
  Effect.all(Object.fromEntries(Object.entries(grants).map(([name, grant]) => [name, ApiKeys.mint(grant)])))
)
export const keys = Object.fromEntries(Object.entries(minted).map(([name, { key }]) => [name, Redacted.value(key)]))
export const entries = Object.values(minted).map(({ entry }) => entry)

export const eventually = (read) => expect.poll(read, { timeout: 45_000, interval: 20 })

export const clientOf = (url, token) =>
  Effect.runSync(Effect.provide(Client.make({ url, token: Redacted.make(token) }), FetchHttpClient.layer))

/** Requests to a server, each as one of `keys` or with the given token. */
export const callerOf = (url) => {
  const send = (who, method, path, body?, headers = {}) =>
    fetch(url + path, {
      method,
      headers: { ...(who === undefined ? {} : { authorization: `Bearer ${keys[who] ?? who}` }), ...headers },
      body: typeof body === "object" ? JSON.stringify(body) : body
    })
  const call = async (...request: Parameters<typeof send>) => {
    const response = await send(...request)
    const text = await response.text()
    const isJson = response.headers.get("content-type")?.includes("json")
    return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text }
  }
  const get = async (runId) => (await call("sam", "GET", `/v1/runs/${encodeURIComponent(runId)}`)).body
  const reaches = (runId, status) => eventually(async () => (await get(runId)).status).toBe(status)
  const start = (runId, task, who = "sam") => call(who, "POST", "/v1/runs", { agent: "clerk", runId, task })
  /** Starts a run, and gives the id of what it comes to wait for. */
  const paused = async (runId, task = "pay", who = "sam") => {
    await start(runId, task, who)
    await reaches(runId, "waiting_for_approval")
    return (await get(runId)).pending[0].id
  }
  return { send, call, get, reaches, start, paused }
}

export const layerBelowServer = (app, options = {}) =>
  Dispatcher.layer(options.dispatcher).pipe(
    Layer.provideMerge(
      Layer.mergeAll(
        App.layer(app),
        Harness.layerWith(options.harness ?? {}),
        options.authenticator ?? ApiKeys.layer(entries)
      )
    ),
    Layer.provideMerge(options.store ?? RunStore.layerMemory)
  )

/** A server on a free loopback port, until the test ends. */
export const serve = async (options = {}) => {
  const world = makeWorld()
  const logged: Array<string> = []
  const logger = Logger.map(Logger.logfmtLogger, (line) => logged.push(line))
  const runtime = ManagedRuntime.make(
    Server.layer({ port: 0, ...options.server }).pipe(
      Layer.provideMerge(
        layerBelowServer(
          { ...world.app, ...options.app },
          { ...options, dispatcher: { drainTimeout: 0, ...options.dispatcher } }
        )
      ),
      Layer.provide(Logger.replace(Logger.defaultLogger, logger))
    )
  )
  onTestFinished(() => runtime.dispose())
  const { url } = await runtime.runPromise(Server.Server)
  return { ...world, ...callerOf(url), url, runtime, logged, release: () => Effect.runSync(world.release) }
}

/** The messages of an event stream, as they arrive. Leaving the loop drops the connection. */
export async function* messagesOf(response: Response) {
  const parsed = []
  const parser = createParser({ onEvent: (message) => parsed.push({ ...message, data: JSON.parse(message.data) }) })
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    parser.feed(text)
    yield* parsed.splice(0)
  }
}

export const allMessagesOf = async (response: Response) => {
  const messages = []
  for await (const message of messagesOf(response)) messages.push(message)
  return messages
}
