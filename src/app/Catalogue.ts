import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import * as Tracer from "effect/Tracer"
import type { Agent } from "../agent/Agent.js"
import type { ReadError } from "../contract/errors.js"
import type { RunSnapshot } from "../contract/RunView.js"
import { Harness } from "../harness/Service.js"
import { providerNotedIn } from "../lifecycle/format.js"
import { Provider } from "../provider/Provider.js"
import { type AnyApp, type App, type ErrorOf, fromModule, type NeedsOf } from "./App.js"
import { type InvalidApp, NotInApp, type ProviderUnavailable } from "./errors.js"
import { lazyProvider } from "./lazyProvider.js"

/** An agent and a provider, ready to run. */
export interface Selection {
  readonly agent: Agent<unknown>
  readonly providerName: string
  /** The provider, and the services of the app and its host. Provide it to the `Harness` call, and the run records the provider's name. */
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

const notInApp = (kind: NotInApp["kind"], name: string, known: Iterable<string>): NotInApp =>
  new NotInApp({ kind, message: `The app has no ${kind} named ${name}. It has: ${[...known].join(", ")}` })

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

const make = Effect.fnUntraced(function* (app: App) {
  // The rest of this context belongs to the building of the Layer, and not to a run.
  const services = Context.omit(Scope.Scope, Tracer.ParentSpan, Layer.CurrentMemoMap)(yield* Effect.context<never>())
  const agents = new Map(app.agents.map((agent) => [agent.name, agent]))
  const providers = new Map<string, Effect.Effect<Provider["Type"], ProviderUnavailable>>()
  for (const [name, layer] of Object.entries(app.providers)) providers.set(name, yield* lazyProvider(name, layer))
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

/**
 * Builds the app's `services` now, and each provider when it is first needed. Whatever the agents, the providers and
 * `services` need, and `services` does not give, is a requirement of this Layer.
 */
export const layer = <A extends AnyApp>(app: A): Layer.Layer<Catalogue, InvalidApp | ErrorOf<A>, NeedsOf<A>> =>
  Layer.unwrapEffect(
    Effect.map(fromModule(app), (app) => Layer.provide(Layer.scoped(Catalogue, make(app)), app.services ?? Layer.empty))
  ) as Layer.Layer<Catalogue, InvalidApp | ErrorOf<A>>
