import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { isFinalStatus } from "../../contract/Identity.js"
import { plural } from "../../display/figures.js"
import type { RunSnapshot } from "../../index.js"
import { ExitCode } from "../exit.js"
import { Host } from "../Host.js"
import { describeVotes } from "../output/pending.js"
import type { Action } from "../parse/define.js"
import { demandApp } from "../setup/app.js"
import { type Actor, actorOf } from "../setup/settings.js"
import type { StoreOptions } from "../setup/suggest.js"
import { openWorkspace, type Workspace } from "../setup/Workspace.js"
import { takeUp } from "./resume.js"

export interface Given extends StoreOptions {
  readonly runId: string
  readonly actor: string | undefined
  readonly roles: ReadonlyArray<string>
  readonly andResume: boolean
  readonly json: boolean
  readonly recordsText: boolean
}

export interface Answering {
  readonly workspace: Workspace
  readonly actor: Actor
  readonly run: RunSnapshot
}

/** What the commands that answer share. `answer` records the answers, and gives their ids where it knows them. */
export const answering: (
  given: Given,
  answer: (context: Answering) => Effect.Effect<ReadonlyArray<string> | undefined, unknown, Host | Scope.Scope>
) => Action = Effect.fnUntraced(function* (given, answer) {
  const { out } = yield* Host
  const { json } = given
  const actor = yield* actorOf(given)
  // Loaded first, so that a wrong --app leaves nothing half done.
  const app = given.andResume ? yield* demandApp(given.app) : undefined
  const workspace = yield* openWorkspace(given, { app })
  const run = yield* workspace.inspect(given.runId)
  if (given.recordsText) yield* workspace.demandRedaction(run.runId)
  const answered = yield* answer({ workspace, actor, run })

  // A subagent's run goes on with its root.
  const runId = run.rootId ?? run.runId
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
    for (const entry of pending) {
      if (entry.kind === "approval" && entry.votes) out.exactRow("votes", `${entry.tool}, ${describeVotes(entry)}`)
    }
  } else if (status === "waiting_for_approval") {
    out.line("Nothing runs until the run is resumed, by a server or with:")
    out.line(`  ${workspace.suggest("resume", [runId])}`, "cyan")
  }
  return answered?.length === 0 ? ExitCode.waiting : ExitCode.ok
})
