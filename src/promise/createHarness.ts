import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Stream from "effect/Stream"
import { isAgent } from "../agent/Agent.js"
import { demandOnly } from "../agent/definition.js"
import { defining, demand } from "../contract/checks.js"
import {
  type Agent,
  Audit,
  Harness as Core,
  InvalidDefinition,
  InvalidRequest,
  Provider,
  Subscription
} from "../index.js"
import type { Agent as PlainAgent } from "./agents.js"
import type { CallOptions, Harness, HarnessOptions, RunOptions } from "./Harness.js"
import { makeBridge } from "./runtime/Bridge.js"
import { makeHandler, type Services } from "./runtime/handler.js"
import { providerOf } from "./runtime/provider.js"
import { storeOf } from "./runtime/store.js"

// A misspelt `redact` or `quotas` would look as if it held.
const optionNames = Object.keys({
  store: true,
  model: true,
  limits: true,
  keys: true,
  acceptUnkeyed: true,
  prices: true,
  quotas: true,
  redact: true,
  captureContent: true
} satisfies Record<keyof HarnessOptions, true>)

const badSetting = (error: unknown): InvalidDefinition => new InvalidDefinition({ message: `createHarness: ${error}` })

const coreAgent = (agent: unknown): Agent.Agent<unknown> => {
  if (isAgent(agent)) return agent
  throw new InvalidRequest({ message: "The first argument must be an agent from defineAgent" })
}

const layerOf = (options: HarnessOptions): Layer.Layer<Services, unknown> =>
  defining("createHarness", () => {
    demandOnly(optionNames, options)
    const { store, model, keys, quotas, ...rest } = options
    const harness = Core.layerConfig({
      ...rest,
      quotas: quotas as Core.Options["quotas"],
      keys: keys?.map((key) => (key === "unkeyed" ? key : { id: key.id, secret: Redacted.make(key.secret) }))
    })
    return Layer.merge(Layer.provideMerge(Layer.mapError(harness, badSetting), storeOf(store)), providerOf(model))
  })

/** Opens the store, and gives the operations as Promises. Keep one for the life of the process. */
export const createHarness = async (options: HarnessOptions): Promise<Harness> => {
  const bridge = await makeBridge(layerOf(options))
  const provider = await bridge.call(Provider.Provider)

  const gives =
    <Request, A>(operation: (request: Request) => Effect.Effect<A, unknown, Services>) =>
    (request: Request, { signal }: CallOptions = {}): Promise<A> =>
      bridge.call(
        Effect.suspend(() => operation(request)),
        signal
      )
  const yields =
    <Request, A>(operation: (request: Request) => Stream.Stream<A, unknown, Services>) =>
    (request: Request, { signal }: CallOptions = {}): AsyncIterable<A> =>
      bridge.iterate(operation(request), signal)
  const runs =
    <Request>(
      operation: (agent: Agent.Agent<unknown>, request: Request) => Effect.Effect<unknown, unknown, Services>
    ) =>
    async <Outcome>(agent: PlainAgent<unknown>, request: Request, { model, signal }: RunOptions = {}) => {
      const work = operation(coreAgent(agent), request)
      // The agent's own type says what its outcome is.
      return (await bridge.call(model ? Effect.provide(work, providerOf(model)) : work, signal)) as Outcome
    }
  const streams =
    <Request, A>(operation: (agent: Agent.Agent<unknown>, request: Request) => Stream.Stream<A, unknown, Services>) =>
    (agent: PlainAgent<unknown>, request: Request, { model, signal }: RunOptions = {}): AsyncIterable<A> => {
      const stream = operation(coreAgent(agent), request)
      return bridge.iterate(model ? Stream.provideSomeLayer(stream, providerOf(model)) : stream, signal)
    }

  return {
    run: runs(Core.run),
    stream: streams(Core.stream),
    resume: runs(Core.resume),
    resumeStream: streams(Core.resumeStream),
    recover: runs(Core.recover),
    retry: runs(Core.retry),
    retryStream: streams(Core.retryStream),
    decide: gives(Core.decide),
    settle: gives(Core.settle),
    answer: gives(Core.answer),
    send: gives(Core.send),
    cancel: gives(Core.cancel),
    awaitDecisions: gives(Core.awaitDecisions),
    events: yields(Core.events),
    inspect: gives(Core.inspect),
    list: gives(Core.list),
    inbox: gives(Core.inbox),
    audit: gives(Audit.record),
    usage: gives(Audit.usage),
    verify: gives(Audit.verify),
    verifyAll: yields(Audit.verifyAll),
    exportJsonl: yields(Audit.exportJsonl),
    remove: gives(Audit.remove),
    removeRun: gives(Audit.removeRun),
    removeSession: gives(Audit.removeSession),
    removeTenant: gives(Audit.removeTenant),
    prune: gives(Audit.prune),
    subscribe: async ({ handle, ...settings }) => {
      defining("subscribe", () => demand(typeof handle === "function", "handle must be a function"))
      const layer = Subscription.layer({
        ...settings,
        handle: (delivery) =>
          Effect.tryPromise({ try: async (signal) => handle(delivery as never, { signal }), catch: identity })
      })
      await bridge.keep(Layer.build(layer))
    },
    webhook: async (settings) => {
      await bridge.keep(Layer.build((await import("../http/Webhook.js")).layer(settings)))
    },
    subscriptions: {
      list: () => bridge.call(Subscription.list),
      deadLetters: yields(Subscription.deadLetters),
      redeliver: gives(Subscription.redeliver),
      discard: gives(Subscription.discard),
      remove: gives(Subscription.remove)
    },
    handler: (handlerOptions) => makeHandler(bridge, provider, handlerOptions),
    close: bridge.close
  }
}
