import * as Cause from "effect/Cause"
import * as ConfigError from "effect/ConfigError"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { resolveOptions } from "../../app/dispatcher/local.js"
import { defining } from "../../contract/checks.js"
import { describeError } from "../../contract/describe.js"
import { resolveLimits } from "../../harness/settings.js"
import { type App, Dispatcher } from "../../index.js"
import { setupError } from "../exit.js"
import { Host } from "../Host.js"
import { define, type Leaf } from "../parse/define.js"
import { duration, flag, option, repeated, text, whole } from "../parse/params.js"
import { agentOf, demandApp, layerApp, layerSubscriptions } from "../setup/app.js"
import { build } from "../setup/build.js"
import { readKeyFile } from "../setup/keyFile.js"
import { layerRunner, refuseStrayRunnerOptions, runnerParams } from "../setup/runner.js"
import { app, db } from "../setup/settings.js"
import { stoppingWithin } from "../setup/stopping.js"
import { openStore } from "../setup/store.js"

const loadHttp = Effect.promise(() => import("../../http/index.js"))

const explainAuthenticator = (error: unknown): string =>
  ConfigError.isConfigError(error) && ConfigError.isMissingData(error) && error.path[0] === "HARNESS_API_KEYS"
    ? "The server needs an authenticator. Make a key with `effect-harness keys create` and give --keys, " +
      "or set HARNESS_API_KEYS or HARNESS_JWT_ISSUER"
    : `The authenticator could not be set up: ${describeError(error)}`

const authenticatorOf = Effect.fnUntraced(function* (app: App.App, keyFile: string | undefined) {
  const { ApiKeys, Authenticator } = yield* loadHttp
  const entries = keyFile === undefined ? undefined : yield* readKeyFile(keyFile)
  const layer = Layer.suspend(() =>
    entries ? ApiKeys.layer(entries) : (app.authenticator ?? Authenticator.layerConfig)
  )
  return yield* Effect.catchAllCause(build(layer), (cause) => setupError(explainAuthenticator(Cause.squash(cause))))
})

/** For open requests and for giving up leases. It leaves the process time to exit within the documented 15 seconds. */
const CLOSING_MILLIS = 13_000

const longestStop = (app: App.App, options: Dispatcher.Options): Duration.Duration => {
  const { writeGrace } = defining("Harness", () => resolveLimits(app.harness?.limits))
  return Duration.millis(resolveOptions(options).drainTimeout + writeGrace + CLOSING_MILLIS)
}

export const serve: Leaf = define(
  {
    name: "serve",
    summary: "Serve the HTTP API and the approvals console",
    details: [
      "It also resumes answered runs, recovers abandoned ones, and runs the app's subscriptions.",
      "Callers are checked against --keys, or else the app's `authenticator`,",
      "or else HARNESS_API_KEYS and HARNESS_JWT_ISSUER. With none, it does not start."
    ],
    runsUntilStopped: true
  },
  {
    app,
    db,
    keys: option("keys", text("FILE"), "A file that `keys create --file` wrote"),
    host: option("host", text("ADDRESS"), "Put TLS in front of any other than loopback [127.0.0.1]"),
    port: option("port", whole(0, 65_535), "0 takes any free port [8787]"),
    noConsole: flag("no-console", "Serve only the API"),
    allowedOrigins: repeated("allow-origin", text("ORIGIN"), "An origin whose pages may call the API"),
    chatAgents: repeated("chat-agent", text("NAME"), "An agent that a `chat` credential may start [all]"),
    maxBodyBytes: option("max-body-bytes", whole(1), "The largest request body [4194304]"),
    maxBodyValues: option("max-body-values", whole(1), "The most JSON values in one [20000]"),
    maxRequestsPerMinute: option("max-requests-per-minute", whole(1), "For each credential [6000]"),
    maxRunsPerTenant: option("max-runs-per-tenant", whole(1), "How many may execute at once [32]"),
    maxQueuedPerTenant: option("max-queued-per-tenant", whole(0), "How many may wait their turn [10000]"),
    migrate: flag("migrate", "Move runs whose provider has changed or gone"),
    drainTimeout: option("drain-timeout", duration, "How long a shutdown waits for runs to pause or end [20s]"),
    ...runnerParams,
    json: flag("json", "Print the address as JSON")
  },
  Effect.fnUntraced(function* (given) {
    const { out, err } = yield* Host
    yield* refuseStrayRunnerOptions(given)
    const { Server } = yield* loadHttp
    const app = yield* demandApp(given.app)
    for (const name of given.chatAgents) yield* agentOf(app, name, "--chat-agent")
    const serving = Effect.gen(function* () {
      const authenticator = yield* authenticatorOf(app, given.keys)
      const runs = given.cluster
        ? yield* layerRunner(given, app)
        : Layer.provideMerge(
            Dispatcher.layer(given),
            Layer.succeedContext(yield* openStore({ db: given.db, app, create: true }))
          )
      const chatAgents = given.chatAgents.length > 0 ? given.chatAgents : undefined
      const context = yield* Server.layer({ ...given, chatAgents, console: !given.noConsole }).pipe(
        Layer.provide(layerSubscriptions(app)),
        Layer.provide(runs),
        Layer.provide(layerApp(app)),
        Layer.provide(Layer.succeedContext(authenticator)),
        build
      )
      const { url } = Context.get(context, Server.Server)
      if (given.json) out.json({ url })
      else {
        out.line(`Serving ${app.agents.map(({ name }) => name).join(", ")}. Ctrl-C stops.`, "bold")
        if (!given.noConsole) out.exactRow("console", `${url}/`)
        out.exactRow("API", `${url}/v1`)
        out.exactRow("OpenAPI", `${url}/openapi.json`)
      }
      return yield* Effect.onInterrupt(Effect.never, () =>
        Effect.sync(() => err.line("Stopping, once the runs under way have paused or ended.", "dim"))
      )
    })
    return yield* stoppingWithin(longestStop(app, given), serving)
  })
)
