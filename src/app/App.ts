import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import { type Agent, isAgent } from "../agent/Agent.js"
import type { Harness } from "../harness/Service.js"
import type { Options } from "../harness/settings.js"
import type { Provider } from "../provider/Provider.js"
import type { RunStore } from "../store/RunStore.js"
import type { Authenticator } from "./Authenticator.js"
import { InvalidApp } from "./errors.js"

/** The named exports of an app module. `R` is what `services` gives. */
export interface App<R = never> {
  readonly agents: ReadonlyArray<Agent<unknown, NoInfer<R>>>
  /** By name. The first is the default. Each is built when it is first needed, and may use `services`. */
  readonly providers: Readonly<Record<string, Layer.Layer<Provider, unknown, NoInfer<R>>>>
  /** What the agents' tools and rules need. */
  readonly services?: Layer.Layer<R, unknown> | undefined
  readonly store?: Layer.Layer<RunStore, unknown> | undefined
  readonly harness?: Options | undefined
  readonly authenticator?: Layer.Layer<Authenticator, unknown> | undefined
  /** From `Subscription.layer` and `Webhook.layer`. `serve` runs them, and they may use `services`. */
  readonly subscriptions?: ReadonlyArray<Layer.Layer<never, unknown, NoInfer<R> | Harness | RunStore>> | undefined
}

/** An app whose parts may need anything of its host. */
export interface AnyApp extends Omit<App<unknown>, "services"> {
  readonly services?: Layer.Layer<never, unknown, unknown> | undefined
}

type ServicesOf<A extends AnyApp> = "services" extends keyof A ? NonNullable<A["services"]> : Layer.Layer<never>
type AgentNeeds<Member> = Member extends Agent<unknown, infer R> ? R : never
type ProviderOf<A extends AnyApp> = A["providers"][keyof A["providers"]]

export type ErrorOf<A extends AnyApp> = Layer.Layer.Error<ServicesOf<A>>

export type NeedsOf<A extends AnyApp> =
  | Layer.Layer.Context<ServicesOf<A>>
  | Exclude<AgentNeeds<A["agents"][number]> | Layer.Layer.Context<ProviderOf<A>>, Layer.Layer.Success<ServicesOf<A>>>

const faultIn = (exports: unknown): string | undefined => {
  if (!Predicate.isRecord(exports)) return "is not a module"
  const { agents, providers, harness, subscriptions = [] } = exports
  if (!Array.isArray(agents) || agents.length === 0) return "must export `agents`, an array of at least one Agent"
  const names = new Set<string>()
  for (const [index, agent] of agents.entries()) {
    if (!isAgent(agent)) return `exports agents[${index}], which did not come from Agent.make`
    if (names.has(agent.name)) return `exports two agents named ${agent.name}`
    names.add(agent.name)
  }
  if (!Predicate.isRecord(providers) || Layer.isLayer(providers) || Object.keys(providers).length === 0) {
    return "must export `providers`, an object of at least one Provider Layer by name"
  }
  for (const [name, provider] of Object.entries(providers)) {
    if (!Layer.isLayer(provider)) return `exports providers.${name}, which is not a Layer`
  }
  for (const name of ["services", "store", "authenticator"]) {
    if (exports[name] !== undefined && !Layer.isLayer(exports[name])) return `exports \`${name}\`, which is not a Layer`
  }
  if (!Array.isArray(subscriptions) || !subscriptions.every(Layer.isLayer)) {
    return "exports `subscriptions`, which is not an array of Layers"
  }
  return harness === undefined || (Predicate.isRecord(harness) && !Layer.isLayer(harness))
    ? undefined
    : "exports `harness`, which is not an object of Harness.Options"
}

/** Checks what `import()` gave. Other exports are ignored. */
export const fromModule = (exports: unknown): Effect.Effect<App, InvalidApp> => {
  const fault = faultIn(exports)
  return fault ? Effect.fail(new InvalidApp({ message: `The app ${fault}` })) : Effect.succeed(exports as App)
}
