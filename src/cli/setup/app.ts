import { existsSync } from "node:fs"
import { resolve } from "node:path"
import { fileURLToPath } from "node:url"
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { fromModule } from "../../app/App.js"
import { describeError } from "../../contract/describe.js"
import { App, type Harness, type RunSnapshot, type RunStore } from "../../index.js"
import { type CliError, setupError, usageError } from "../exit.js"
import { Host } from "../Host.js"
import { build } from "./build.js"
import { setting } from "./settings.js"

/** The path is right from src/ and from dist/. */
export const supportOps = (file: string): string =>
  fileURLToPath(new URL(`../../../dist/examples/support-ops/${file}`, import.meta.url))

type LoadError = CliError | App.InvalidApp

/** The app that `--app` or HARNESS_APP names, if either does. Nothing of it is built yet. */
export const loadApp: (given: string | undefined) => Effect.Effect<App.App | undefined, LoadError, Host> =
  Effect.fnUntraced(function* (given) {
    const name = yield* setting(given, "HARNESS_APP")
    if (name === undefined) return undefined
    const path = name === "demo" ? supportOps("app.js") : resolve(name)
    if (!existsSync(path)) return yield* setupError(`There is no file ${path}. Check --app or HARNESS_APP`)
    const { importModule, redactors } = yield* Host
    const exports = yield* Effect.tryPromise({
      try: () => importModule(path),
      catch: (error) => setupError(`The app ${name} could not be loaded: ${describeError(error)}`)
    })
    const app = yield* fromModule(exports)
    // Anything else is refused when the harness is built.
    redactors.push(...[app.harness?.redact].flat().filter((redactor) => typeof redactor === "function"))
    return app
  })

export const demandApp = (given: string | undefined): Effect.Effect<App.App, LoadError, Host> =>
  Effect.flatMap(loadApp(given), (app) =>
    app ? Effect.succeed(app) : usageError("This needs your app. Give --app FILE, set HARNESS_APP, or try --app demo")
  )

export type Catalogue = App.Catalogue["Type"]

export const layerApp = (app: App.App): Layer.Layer<App.Catalogue, CliError> =>
  Layer.catchAllCause(App.layer(app), (cause) =>
    Layer.fail(setupError(`The app's services could not be set up: ${describeError(Cause.squash(cause))}`))
  )

export const layerSubscriptions = (app: App.App): Layer.Layer<never, CliError, Harness.Harness | RunStore.RunStore> =>
  Layer.mergeAll(Layer.empty, ...(app.subscriptions ?? [])).pipe(
    Layer.provide(app.services ?? Layer.empty),
    Layer.catchAllCause((cause) =>
      Layer.fail(setupError(`The app's subscriptions could not be set up: ${describeError(Cause.squash(cause))}`))
    )
  )

/** Builds the app's services. */
export const catalogueOf = (app: App.App): Effect.Effect<Catalogue, CliError, Host | Scope.Scope> =>
  Effect.map(build(layerApp(app)), Context.get(App.Catalogue))

/** The agent of a stored run, with the provider that is named or else the run's own. */
export const selectionFor = (
  app: App.App,
  context: Context.Context<Harness.Harness>,
  run: RunSnapshot,
  provider: string | undefined
): Effect.Effect<App.Selection, CliError | App.SelectError | Harness.ReadError, Host | Scope.Scope> =>
  Effect.flatMap(catalogueOf(app), (catalogue) =>
    provider ? catalogue.select({ agent: run.agent, provider }) : Effect.provide(catalogue.selectFor(run), context)
  )

/** The name can be left out when the app has one agent. */
export const agentOf = (
  app: App.App,
  given: string | undefined,
  option = "--agent"
): Effect.Effect<App.App["agents"][number], CliError> => {
  const { agents } = app
  const found = given === undefined && agents.length === 1 ? agents[0] : agents.find(({ name }) => name === given)
  if (found) return Effect.succeed(found)
  const fault = given === undefined ? "The app has several agents" : `The app has no agent named ${given}`
  return usageError(`${fault}. Give ${option} with one of: ${agents.map(({ name }) => name).join(", ")}`)
}
