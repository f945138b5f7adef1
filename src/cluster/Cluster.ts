import * as Singleton from "@effect/cluster/Singleton"
import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Catalogue } from "../app/Catalogue.js"
import { closingWithin } from "../app/dispatcher/closing.js"
import { Dispatcher, type Service } from "../app/dispatcher/Dispatcher.js"
import { makeExecutor } from "../app/dispatcher/executor.js"
import { sweep } from "../app/dispatcher/sweep.js"
import { defining } from "../contract/checks.js"
import type { StoreError } from "../contract/StoreError.js"
import { layerConfig as layerHarness } from "../harness/layer.js"
import type { Harness } from "../harness/Service.js"
import * as PostgresStore from "../store/PostgresStore.js"
import type { RunStore } from "../store/RunStore.js"
import { makeDispatcher } from "./dispatcher.js"
import { layerEngine } from "./engine.js"
import type { ListenError } from "./errors.js"
import { layerEntities } from "./RunEntity.js"
import { type Options, resolveSettings, type Settings } from "./settings.js"
import { pruneMessages } from "./storage.js"

export { ListenError } from "./errors.js"
export type { Options } from "./settings.js"

type ClusterLayer = Layer.Layer<Dispatcher | Harness | RunStore, StoreError | ListenError | ConfigError, Catalogue>

/** For a runner to give up its shards. Those that it cannot give up lapse. */
const LEAVING_MILLIS = 5_000

const layerRunner = (executor: Service, settings: Settings) => {
  const sweeper = Effect.flatMap(Dispatcher, ({ wake }) => sweep(wake, settings.sweepInterval))
  return Layer.merge(
    Singleton.make("sweep", sweeper),
    Singleton.make("prune", pruneMessages(settings.failoverAfter))
  ).pipe(
    Layer.provideMerge(Layer.scoped(Dispatcher, makeDispatcher(executor))),
    Layer.provide(layerEntities(executor)),
    Layer.provide(layerEngine(settings))
  )
}

/**
 * Makes this process a runner of the cluster that shares a PostgreSQL database. It stands in for the store, the harness
 * and `Dispatcher.layer`. Throws `InvalidDefinition` on an option that is not usable.
 */
export const layer = (options: Options): ClusterLayer => {
  const settings = defining("Cluster", () => resolveSettings(options))
  // The executor is made first so that it closes last: the runner leaves the cluster, and then lets its runs finish.
  return makeExecutor(settings).pipe(
    Effect.flatMap((executor) => closingWithin(LEAVING_MILLIS, Layer.build(layerRunner(executor, settings)))),
    Layer.scopedContext,
    Layer.provideMerge(layerHarness(settings.harness)),
    Layer.provideMerge(PostgresStore.layer(settings.store))
  )
}

export const layerConfig = (options: Config.Config.Wrap<Options>): ClusterLayer =>
  Layer.unwrapEffect(Effect.map(Config.unwrap(options), layer))
