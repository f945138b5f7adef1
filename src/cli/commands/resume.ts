import * as Effect from "effect/Effect"
import type { App } from "../../index.js"
import { Driver, type Options, report } from "../Driver.js"
import { CliError, ExitCode, refusal } from "../exit.js"
import { Host } from "../Host.js"
import { type Action, define, type Leaf } from "../parse/define.js"
import { flag, option, text } from "../parse/params.js"
import { demandApp, selectionFor } from "../setup/app.js"
import { type Actor, actor, actorOf, json, noInput, roles, runId, storeParams, wait } from "../setup/settings.js"
import type { StoreOptions } from "../setup/suggest.js"
import { openWorkspace, type Workspace } from "../setup/Workspace.js"

interface Takeover extends Pick<Options, "runId" | "json" | "noInput" | "wait" | "migrate"> {
  readonly provider?: string | undefined
  /** Present when a run that is marked as running may be taken over. */
  readonly recovery?: { readonly force: boolean } | undefined
}

/** Takes a stored run further in this process. One that has ended is only reported. */
export const takeUp: (app: App.App, workspace: Workspace, actor: Actor, given: Takeover) => Action = Effect.fnUntraced(
  function* (app, workspace, actor, given) {
    const { runId, provider, recovery } = given
    const run = yield* workspace.inspect(runId)
    const { outcome } = run
    if (outcome && outcome.status !== "waiting_for_approval") return yield* report(workspace, run, given.json)
    if (outcome && recovery) {
      return yield* refusal(`Run ${runId} is paused, not abandoned. Use: ${workspace.suggest("resume", [runId])}`)
    }
    if (!outcome && !recovery) {
      const why = run.queued
        ? "waits its turn to start. If no server is running"
        : "is not paused. If its process is gone"
      const message = `Run ${runId} ${why}, use: ${workspace.suggest("recover", [runId])}`
      return yield* new CliError({ code: ExitCode.busy, message })
    }
    const selection = yield* selectionFor(app, workspace.context, run, provider)
    const driver = new Driver(yield* Host, { ...given, workspace, selection, actor, after: run.head.sequence })
    return yield* outcome ? driver.resume(outcome.checkpointId) : driver.recover(recovery?.force ?? false)
  }
)

const params = {
  runId,
  ...storeParams,
  actor,
  roles,
  provider: option("provider", text("NAME"), "Go on with this provider [the one that the run is on]"),
  migrate: flag("migrate", "Allow a provider of another kind"),
  wait,
  noInput,
  json
}

const open = Effect.fnUntraced(function* (
  given: Takeover & StoreOptions & { readonly actor: string | undefined; readonly roles: ReadonlyArray<string> }
) {
  const actor = yield* actorOf(given)
  const app = yield* demandApp(given.app)
  return yield* takeUp(app, yield* openWorkspace(given, { app }), actor, given)
})

export const resume: Leaf = define({ name: "resume", summary: "Go on with a paused run" }, params, open)

export const recover: Leaf = define(
  {
    name: "recover",
    summary: "Take over a run whose process is gone",
    details: ["A write that was under way is not repeated. It becomes uncertain, and may need `settle`."]
  },
  { ...params, force: flag("force", "Do not wait for the old process's lease to lapse") },
  (given) => open({ ...given, recovery: given })
)
