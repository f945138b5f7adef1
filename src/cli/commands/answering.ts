import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { isFinalStatus } from "../../contract/Identity.js"
import { plural } from "../../display/figures.js"
import type { RunSnapshot } from "../../index.js"
import type { Actor } from "../approvals.js"
import { ExitCode } from "../exit.js"
import { Host } from "../Host.js"
import type { Action } from "../parse/define.js"
import { demandApp } from "../setup/app.js"
import { actorOf } from "../setup/settings.js"
import type { StoreOptions } from "../setup/suggest.js"
import { openWorkspace, type Workspace } from "../setup/Workspace.js"
import { takeUp } from "./resume.js"

interface Given extends StoreOptions {
  readonly runId: string
  readonly actor: string | undefined
  readonly roles: ReadonlyArray<string>
  readonly andResume: boolean
  readonly json: boolean
}

export interface Answering {
  readonly workspace: Workspace
  readonly actor: Actor
  readonly run: RunSnapshot
}

/** What approve, reject and settle share. `answer` records the answers, and gives the ids that it answered. */
export const answering: (
  given: Given,
  answer: (context: Answering) => Effect.Effect<ReadonlyArray<string>, unknown, Host | Scope.Scope>
) => Action = Effect.fnUntraced(function* (given, answer) {
  const { out } = yield* Host
  const { runId, json } = given
  const actor = { actorId: yield* actorOf(given.actor), roles: given.roles }
  // Loaded first, so that a wrong --app leaves nothing half done.
  const app = given.andResume ? yield* demandApp(given.app) : undefined
  const workspace = yield* openWorkspace(given, { app })
  const run = yield* workspace.inspect(runId)
  const answered = yield* answer({ workspace, actor, run })

  const { status, pending } = yield* workspace.inspect(runId)
  // A run that is running has an owner, which sees the answer by itself.
  if (app && status !== "running" && !isFinalStatus(run.status)) {
    if (!json) out.line()
    return yield* takeUp(app, workspace, actor, { runId, json, noInput: true })
  }
  if (json) {
    out.json({ runId, status, answered, pending })
  } else if (pending.length > 0) {
    out.line(`Run ${runId} still waits for ${plural(pending.length, "answer")}.`)
  } else if (status === "waiting_for_approval") {
    out.line("Nothing runs until the run is resumed, by a server or with:")
    out.line(`  ${workspace.suggest("resume", [runId])}`, "cyan")
  }
  return answered.length > 0 ? ExitCode.ok : ExitCode.waiting
})
