import * as Effect from "effect/Effect"
import { Driver } from "../Driver.js"
import { refusal } from "../exit.js"
import { Host } from "../Host.js"
import { define, type Leaf } from "../parse/define.js"
import { option, text } from "../parse/params.js"
import { demandApp, selectionFor } from "../setup/app.js"
import { budgetOf, budgetParams } from "../setup/budget.js"
import { actor, actorOf, json, noInput, roles, runId, storeParams, wait } from "../setup/settings.js"
import { openWorkspace } from "../setup/Workspace.js"

export const retry: Leaf = define(
  {
    name: "retry",
    summary: "Go on from a run that failed or hit its budget, in a new run",
    details: ["Nothing that was done is done again. Any cap given here replaces all of the first request's."]
  },
  {
    runId,
    ...storeParams,
    actor,
    roles,
    provider: option("provider", text("NAME"), "Go on with this provider [the one that the run was on]"),
    ...budgetParams,
    wait,
    noInput,
    json
  },
  Effect.fnUntraced(function* (given) {
    const actor = yield* actorOf(given)
    const app = yield* demandApp(given.app)
    const workspace = yield* openWorkspace(given, { app })
    const run = yield* workspace.inspect(given.runId)
    if (run.status !== "failed" && run.status !== "limited") {
      return yield* refusal(`Run ${run.runId} is ${run.status}. Only a failed or limited run can be retried`)
    }
    const selection = yield* selectionFor(app, workspace.context, run, given.provider)
    return yield* new Driver(yield* Host, { ...given, workspace, selection, actor }).retry(budgetOf(given))
  })
)
