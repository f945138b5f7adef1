import { Context, Effect, Option } from "effect"
import { Harness, Provider, type RunStore } from "effect-harness"
import { Chain } from "../../src/harness/journal/chain.js"
import { VerifiedRuns } from "../../src/harness/journal/VerifiedRuns.js"
import { serviceOf } from "../../src/harness/layer.js"
import { makePriceList } from "../../src/harness/prices.js"
import { resolveLimits } from "../../src/harness/settings.js"
import { modelProvider } from "../../src/model/layerModel.js"
import { agentFor, modelOf } from "./agent.js"
import { LEASE, makeProcess, Process } from "./Process.js"
import type { World } from "./World.js"

export type Needs = Harness.Harness | Provider.Provider | Process
export type Spawned = ReturnType<ReturnType<typeof spawner>>

const settings = { limits: resolveLimits({ lease: LEASE }), chain: new Chain({}), prices: makePriceList() }
const expectedErrors = ["StoreError", "OwnershipLost", "RunBusy", "RunNotFound", "DecisionRefused"]

/** What `Harness.layer` gives. Building Layers for each of a hundred thousand processes would take most of the time. */
export const harnessOver = (store: RunStore.Service) => serviceOf({ ...settings, store, verified: new VerifiedRuns() })

/** Starts processes, each with the code of one deployment. */
export const spawner = (world: World) => {
  const deployments = world.scenario.rules.map((rules) => ({ rules, agent: agentFor(rules, world.scenario) }))
  return (deployment: number) => {
    const { rules, agent } = deployments[Math.min(deployment, deployments.length - 1)] as (typeof deployments)[0]
    const process = makeProcess(world, rules)
    const services = Context.add(Context.make(Process, process), Harness.Harness, harnessOver(process.store))
    /** Gives nothing if the process crashes, or if the operation is refused or fails. */
    const run = <A, E extends { readonly _tag: string }>(operation: Effect.Effect<A, E, Needs>) =>
      operation.pipe(
        Effect.provideServiceEffect(Provider.Provider, modelProvider(modelOf(process))),
        Effect.provide(services),
        Effect.tapError((error) =>
          Effect.sync(() => world.demand(expectedErrors.includes(error._tag), `unexpected ${error}`))
        ),
        Effect.option,
        Effect.raceFirst(Effect.as(process.death.await, Option.none<A>())),
        Effect.map((result) => (process.alive ? Option.getOrUndefined(result) : undefined))
      )
    return { agent, run, alive: () => process.alive }
  }
}
