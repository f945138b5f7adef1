import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Agent } from "../agent/Agent.js"
import { describeError } from "../contract/describe.js"
import type { ReadError } from "../contract/errors.js"
import type { RunSnapshot } from "../contract/RunView.js"
import { Harness } from "../harness/Service.js"
import { providerNotedIn } from "../lifecycle/format.js"
import { Provider } from "../provider/Provider.js"
import { type App, fromModule } from "./App.js"
import { InvalidApp, NotInApp, ProviderUnavailable } from "./errors.js"

const SETUP_TIMEOUT = "30 seconds"

/** An agent and a provider, ready to run. */
export interface Selection {
  readonly agent: Agent<unknown>
  readonly providerName: string
  /** The provider and the app's services. Provide it to the `Harness` call, and the run records the provider's name. */
  readonly context: Context.Context<Provider>
}

export type SelectError = NotInApp | ProviderUnavailable

export interface Service {
  readonly agents: ReadonlyArray<Agent<unknown>>
  /** The first is the default. */
  readonly providerNames: ReadonlyArray<string>
  /** Builds the provider if this is its first use, and gives up after 30 seconds. */
  readonly provider: (name: string) => Effect.Effect<Provider["Type"], SelectError>
  readonly select: (names: {
    readonly agent: string
    readonly provider?: string | undefined
  }) => Effect.Effect<Selection, SelectError>
  /** The agent and provider that a stored run is on. It refuses to guess between two providers. */
  readonly selectFor: (run: RunSnapshot) => Effect.Effect<Selection, SelectError | ReadError, Harness>
}

export class Catalogue extends Context.Tag("effect-harness/Catalogue")<Catalogue, Service>() {}

const describeCause = (cause: Cause.Cause<unknown>): string => describeError(Cause.squash(cause))

const notInApp = (kind: NotInApp["kind"], name: string, known: Iterable<string>): NotInApp =>
  new NotInApp({ kind, message: `The app has no ${kind} named ${name}. It has: ${[...known].join(", ")}` })

/** The journal holds the manifest, and so the name that the run resumes on. */
const named = (provider: Provider["Type"], nameInApp: string): Provider["Type"] => ({
  ...provider,
  manifest: { ...provider.manifest, nameInApp },
  stream: (input, host) => provider.stream(input, host),
  resume: (checkpoint, input, host) => provider.resume(checkpoint, input, host)
})

/** Journals of format 1 hold the name in the request's metadata, where it stands until the run is moved. */
const recordedName = ({
  tenantId,
  runId,
  request
}: RunSnapshot): Effect.Effect<string | undefined, ReadError, Harness> =>
  Effect.flatMap(Harness, (harness) =>
    Stream.runFold(harness.events({ tenantId, runId }), providerNotedIn(request), (name, { kind, data, sequence }) => {
      if (kind !== "run.started" && kind !== "run.migrated") return name
      // A change right after the start is from the provider of the session's last run, and moves nothing.
      return data.manifest.nameInApp ?? (sequence <= 1 ? name : undefined)
    })
  )

/** Builds a Layer on first use and keeps it until `scope` closes. A failure is not kept. */
const lazily = (
  name: string,
  layer: Layer.Layer<Provider, unknown>,
  scope: Scope.Scope
): Effect.Effect<Provider["Type"], ProviderUnavailable> => {
  let built: Provider["Type"] | undefined
  const build = Effect.flatMap(Scope.fork(scope, ExecutionStrategy.sequential), (own) =>
    Layer.buildWithScope(layer, own).pipe(
      Effect.map((context) => {
        built = named(Context.get(context, Provider), name)
        return built
      }),
      Effect.onError((cause) => Scope.close(own, Exit.failCause(cause)))
    )
  )
  const once = Effect.unsafeMakeSemaphore(1).withPermits(1)(
    Effect.suspend(() => (built ? Effect.succeed(built) : build))
  )
  // The time includes the wait behind another caller. A Layer that cannot be interrupted is left to finish by itself.
  const inTime = Effect.disconnect(once).pipe(
    Effect.timeoutFail({ duration: SETUP_TIMEOUT, onTimeout: () => `it was not ready after ${SETUP_TIMEOUT}` }),
    Effect.catchAllCause((cause) => {
      const message = `Provider ${name} could not be set up: ${describeCause(cause)}`
      return Effect.fail(new ProviderUnavailable({ provider: name, message }))
    })
  )
  return Effect.suspend(() => (built ? Effect.succeed(built) : inTime))
}

const make = Effect.fnUntraced(function* (app: App) {
  const scope = yield* Effect.scope
  const services = yield* Effect.catchAllCause(Layer.build(app.services ?? Layer.empty), (cause) =>
    Effect.fail(new InvalidApp({ message: `The app's services could not be set up: ${describeCause(cause)}` }))
  )
  const agents = new Map(app.agents.map((agent) => [agent.name, agent]))
  const providers = new Map(
    Object.entries(app.providers).map(([name, layer]) => [
      name,
      lazily(name, Layer.provide(layer, Layer.succeedContext(services)), scope)
    ])
  )
  const providerNames = [...providers.keys()]

  const provider: Service["provider"] = (name) =>
    providers.get(name) ?? Effect.fail(notInApp("provider", name, providerNames))

  const select: Service["select"] = Effect.fnUntraced(function* (names) {
    const agent = agents.get(names.agent)
    if (agent === undefined) return yield* notInApp("agent", names.agent, agents.keys())
    const providerName = names.provider ?? providerNames[0] ?? ""
    return { agent, providerName, context: Context.add(services, Provider, yield* provider(providerName)) }
  })

  const selectFor: Service["selectFor"] = Effect.fnUntraced(function* (run) {
    const { agent, runId } = run
    const recorded = yield* recordedName(run)
    if (recorded !== undefined) return yield* select({ agent, provider: recorded })
    const ready = yield* Effect.allSuccesses(providerNames.map(provider))
    const same = ready.filter(({ manifest }) => manifest.provider === run.provider)
    const able = same.length > 0 ? same : ready.filter(({ succeeds }) => succeeds?.includes(run.provider))
    const fitting = able.map(({ manifest }) => manifest.nameInApp)
    if (fitting.length === 1) return yield* select({ agent, provider: fitting[0] })
    const why =
      fitting.length === 0
        ? "none of the app's providers that can be set up is that one"
        : `that could be any of ${fitting.join(", ")}`
    const message = `Run ${runId} is on ${run.provider}, and ${why}. Name the provider to go on with`
    return yield* new NotInApp({ kind: "provider", message })
  })

  return Catalogue.of({ agents: app.agents, providerNames, provider, select, selectFor })
})

/** Builds the app's `services` now, and each provider when it is first needed. */
export const layer = <R = never>(app: App<R>): Layer.Layer<Catalogue, InvalidApp> =>
  Layer.scoped(Catalogue, Effect.flatMap(fromModule(app), make))
