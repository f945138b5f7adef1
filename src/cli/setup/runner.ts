import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Struct from "effect/Struct"
import type { Cluster } from "../../cluster/index.js"
import type { App, Dispatcher } from "../../index.js"
import { type CliError, setupError, usageError } from "../exit.js"
import { duration, flag, option, type Param, text, whole } from "../parse/params.js"
import { setting } from "./settings.js"
import { isPostgresUrl, type Stored } from "./store.js"

interface RunnerOptions {
  readonly cluster: boolean
  readonly runnerHost: string | undefined
  readonly runnerListenHost: string | undefined
  readonly runnerPort: number | undefined
  readonly failoverAfter: Duration.DurationInput | undefined
}

export const runnerParams: { readonly [Name in keyof RunnerOptions]: Param<RunnerOptions[Name]> } = {
  cluster: flag("cluster", "Share the runs with the other servers on this PostgreSQL database"),
  runnerHost: option("runner-host", text("ADDRESS"), "Where they reach this one, on a private network [127.0.0.1]"),
  runnerListenHost: option("runner-listen-host", text("ADDRESS"), "Where to listen for them, if that differs"),
  runnerPort: option("runner-port", whole(0, 65_535), "The port for them [any free port]"),
  failoverAfter: option("failover-after", duration, "How long a silent server keeps its runs [6s]")
}

const runnerOf = (given: RunnerOptions): Omit<Cluster.Options, "url"> => ({
  host: given.runnerHost,
  listenHost: given.runnerListenHost,
  port: given.runnerPort,
  failoverAfter: given.failoverAfter
})

/** A server that was meant for a cluster must not start alone. */
export const refuseStrayRunnerOptions = (given: RunnerOptions): Effect.Effect<void, CliError> =>
  given.cluster || Object.values(runnerOf(given)).every((value) => value === undefined)
    ? Effect.void
    : usageError("--runner-host, --runner-listen-host, --runner-port and --failover-after need --cluster")

/** The store, the harness and the dispatcher of a server that joins a cluster. */
export const layerRunner = Effect.fnUntraced(function* (
  given: RunnerOptions & Dispatcher.Options & { readonly db: string | undefined },
  app: App.App
): Effect.fn.Return<Layer.Layer<Stored | Dispatcher.Dispatcher, unknown, App.Catalogue>, CliError> {
  const db = yield* setting(given.db, "HARNESS_DB")
  if (db === undefined || !isPostgresUrl(db)) {
    return yield* usageError("--cluster needs PostgreSQL. Give a postgres:// URL with --db, or set HARNESS_DB")
  }
  const { Cluster } = yield* Effect.promise(() => import("../../cluster/index.js"))
  const dispatching = Struct.pick(given, "maxRunsPerTenant", "maxQueuedPerTenant", "migrate", "drainTimeout")
  const options = { ...runnerOf(given), url: Redacted.make(db), harness: app.harness, ...dispatching }
  return Layer.mapError(Cluster.layer(options), (error) =>
    error instanceof Cluster.ListenError ? setupError(`${error.message}. Check --runner-host and --runner-port`) : error
  )
})
