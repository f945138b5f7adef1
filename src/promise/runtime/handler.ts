import { AsyncResource } from "node:async_hooks"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { identity } from "effect/Function"
import * as Layer from "effect/Layer"
import { demandOnly } from "../../agent/definition.js"
import { fromModule } from "../../app/App.js"
import { Authenticator } from "../../app/Authenticator.js"
import { defining, demand } from "../../contract/checks.js"
import { settingsOf } from "../../http/settings.js"
import { App, Dispatcher, type Harness, Provider, type RunStore } from "../../index.js"
import type { HandlerOptions } from "../Harness.js"
import { authenticatorOf } from "./authenticator.js"
import type { Bridge } from "./Bridge.js"

export type Services = Harness.Harness | RunStore.RunStore | Provider.Provider

// A misspelt `chatAgents` would look as if it held.
const optionNames = Object.keys({
  agents: true,
  authenticate: true,
  basePath: true,
  maxBodyBytes: true,
  maxBodyValues: true,
  maxRequestsPerMinute: true,
  maxStreamsPerTenant: true,
  maxStreamsPerActor: true,
  heartbeat: true,
  console: true,
  allowedOrigins: true,
  chatAgents: true,
  maxRunsPerTenant: true,
  maxQueuedPerTenant: true,
  migrate: true,
  sweepInterval: true,
  drainTimeout: true
} satisfies Record<keyof HandlerOptions, true>)

/** Throws `InvalidDefinition` on an option that is not usable. */
export const makeHandler = (
  bridge: Bridge<Services>,
  provider: Provider.Service,
  options: HandlerOptions
): ((request: Request) => Promise<Response>) => {
  const { agents, authenticate, basePath = "" } = options
  const app = defining("handler", () => {
    demandOnly(optionNames, options)
    demand(typeof authenticate === "function", "it needs authenticate, a function that says who sent a request")
    const given = { agents, providers: { default: Layer.succeed(Provider.Provider, provider) } }
    return Either.getOrThrowWith(Effect.runSync(Effect.either(fromModule(given))), identity)
  })
  const bound = new WeakMap<Request, HandlerOptions["authenticate"]>()
  const services = Layer.merge(
    Layer.provideMerge(Dispatcher.layer(options), App.layer(app)),
    Layer.succeed(Authenticator, authenticatorOf(authenticate, bound, settingsOf(options).allowedOrigins))
  )
  // It starts now, so that runs which were answered meanwhile go on without waiting for a request.
  const starting = bridge.keep(
    Effect.gen(function* () {
      // An application that serves no HTTP never loads the server.
      const { makeWebHandler } = yield* Effect.promise(() => import("./webHandler.js"))
      const context = yield* Layer.build(services)
      return yield* Effect.provide(makeWebHandler(options, basePath.replace(/^\/|\/$/g, "")), context)
    })
  )
  starting.catch(() => {})
  return async (request) => {
    if (bridge.isClosed())
      return Response.json({ _tag: "ServiceUnavailable", message: "The server is shutting down" }, { status: 503 })
    // Fibers share their turns, so a framework's `cookies()` could otherwise read those of another request.
    bound.set(request, AsyncResource.bind(authenticate))
    return (await starting)(request)
  }
}
