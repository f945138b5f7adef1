import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { type App, Harness, type RunSnapshot } from "../../index.js"
import { type CliError, usageError } from "../exit.js"
import type { Host } from "../Host.js"
import { loadApp } from "./app.js"
import { tenantOf } from "./settings.js"
import { openStore, type Stored } from "./store.js"
import { type StoreOptions, type Suggest, suggester } from "./suggest.js"

/** One tenant's runs, in an open store. */
export interface Workspace {
  readonly tenantId: string
  readonly harness: Harness.Service
  /** For the library's functions that ask for the harness. */
  readonly context: Context.Context<Stored>
  readonly inspect: (runId: string) => Effect.Effect<RunSnapshot, Harness.ReadError>
  readonly suggest: Suggest
  /** Fails if text that is recorded for this run would miss the redactors that the run was started with. */
  readonly demandRedaction: (runId: string) => Effect.Effect<void, Harness.ReadError | CliError>
}

/** A command that has loaded the app already passes it in. */
export const openWorkspace: (
  given: StoreOptions,
  options?: { readonly app?: App.App | undefined; readonly create?: boolean | undefined }
) => Effect.Effect<Workspace, unknown, Host | Scope.Scope> = Effect.fnUntraced(function* (given, options = {}) {
  const tenantId = yield* tenantOf(given.tenant)
  const app = options.app ?? (yield* loadApp(given.app))
  const context = yield* openStore({ db: given.db, app, create: options.create ?? false })
  const harness = Context.get(context, Harness.Harness)
  const inspect = (runId: string) => harness.inspect({ tenantId, runId })
  const demandRedaction = Effect.fnUntraced(function* (runId: string) {
    if (app !== undefined) return
    const first = Option.getOrUndefined(yield* Stream.runHead(harness.events({ tenantId, runId })))
    if (first?.kind === "run.started" && first.data.redacted) {
      yield* usageError(
        `Run ${runId} is redacted by its app, so this needs the app. Give --app FILE, or set HARNESS_APP`
      )
    }
  })
  return { tenantId, harness, context, inspect, demandRedaction, suggest: yield* suggester(given) }
})

/** Runs work that spans tenants, on a store that is already there. */
export const onWholeStore = <A, E>(
  given: Omit<StoreOptions, "tenant">,
  work: Effect.Effect<A, E, Stored | Host>
): Effect.Effect<A, unknown, Host | Scope.Scope> =>
  loadApp(given.app).pipe(
    Effect.flatMap((app) => openStore({ db: given.db, app, create: false })),
    Effect.flatMap((context) => Effect.provide(work, context))
  )
