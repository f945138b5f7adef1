import * as Chunk from "effect/Chunk"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { InboxRun } from "../../contract/RunView.js"
import { plural } from "../../display/figures.js"
import type { Harness } from "../../index.js"
import { ExitCode, explain } from "../exit.js"
import { Host } from "../Host.js"
import { isExpired, showAnswers, showPending } from "../output/pending.js"
import type { Screen } from "../output/Screen.js"
import { define, type Leaf } from "../parse/define.js"
import { optionalArgument } from "../parse/params.js"
import { json, storeParams } from "../setup/settings.js"
import { openWorkspace, type Workspace } from "../setup/Workspace.js"

const inboxOf = ({ harness, tenantId }: Workspace) =>
  Stream.paginateChunkEffect(undefined, (cursor: string | undefined) =>
    Effect.map(
      harness.inbox({ tenantId, cursor, limit: 500 }),
      ({ runs, nextCursor }) => [Chunk.fromIterable(runs), Option.fromNullable(nextCursor)] as const
    )
  )

const showStalled = (out: Screen, runId: string, why: string): void => {
  out.line()
  out.line(`Run ${runId} cannot go on`, "yellow")
  out.exactRow("why", why)
}

export const pending: Leaf = define(
  { name: "pending", summary: "Show what waits for a person, with the exact arguments" },
  { runId: optionalArgument("run", "Only this run"), ...storeParams, json },
  Effect.fnUntraced(function* (given) {
    const { out, err } = yield* Host
    const workspace = yield* openWorkspace(given)
    const now = yield* Clock.currentTimeMillis
    const corrupt: Array<string> = []
    const runs: Stream.Stream<InboxRun, Harness.ReadError> = given.runId
      ? workspace.inspect(given.runId)
      : inboxOf(workspace)

    const entries: Array<Readonly<Record<string, unknown>>> = []
    yield* Stream.runForEach(runs, (run) =>
      Effect.sync(() => {
        // A corrupt run must not hide the others.
        if (run.corrupt !== undefined) return void corrupt.push(run.corrupt)
        const { runId, agent, actorId: requester, task, stalled } = run
        const about = { runId, agent, requester, task, stalled }
        if (stalled !== undefined && run.pending.length === 0) {
          entries.push({ ...about, kind: "stalled" })
          if (!given.json) showStalled(out, runId, stalled)
        }
        for (const entry of run.pending) {
          entries.push({ ...about, ...entry, expired: isExpired(entry, now) })
          if (given.json) continue
          showPending(out, run, entry, now)
          showAnswers(out, workspace.suggest, run, entry, now)
        }
      })
    )
    const answers = entries.filter(({ kind }) => kind !== "stalled").length
    if (given.json) out.json(entries)
    else if (answers > 0) out.verbatim(`\n${plural(answers, "answer")} needed.\n`)
    else if (entries.length + corrupt.length === 0)
      out.line(`Nothing waits for an answer in ${given.runId ?? workspace.tenantId}.`)
    for (const message of corrupt) err.line(`error: ${explain({ _tag: "JournalCorrupt", message }).message}`, "red")
    return corrupt.length > 0 ? ExitCode.corrupt : ExitCode.ok
  })
)
