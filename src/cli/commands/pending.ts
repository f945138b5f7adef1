import * as Chunk from "effect/Chunk"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { plural } from "../../display/figures.js"
import { ExitCode, explain } from "../exit.js"
import { Host } from "../Host.js"
import { isExpired, showAnswers, showPending } from "../output/pending.js"
import { showStanding } from "../output/standing.js"
import { define, type Leaf } from "../parse/define.js"
import { optionalArgument } from "../parse/params.js"
import { json, storeParams } from "../setup/settings.js"
import { openWorkspace, type Workspace } from "../setup/Workspace.js"

/** A corrupt run must not hide the others, so it is set aside. One that was deleted meanwhile is left out. */
const inboxOf = ({ harness, tenantId, inspect }: Workspace, onCorrupt: (error: unknown) => void) =>
  Stream.paginateChunkEffect(undefined, (cursor: string | undefined) =>
    Effect.map(
      harness.inbox({ tenantId, cursor }),
      ({ runs, nextCursor }) => [Chunk.fromIterable(runs), Option.fromNullable(nextCursor)] as const
    )
  ).pipe(
    Stream.flatMap(({ runId }) =>
      Stream.catchTags(Stream.fromEffect(inspect(runId)), {
        RunNotFound: () => Stream.empty,
        JournalCorrupt: (error) => Stream.execute(Effect.sync(() => onCorrupt(error)))
      })
    )
  )

export const pending: Leaf = define(
  { name: "pending", summary: "Show what waits for a person, with the exact arguments" },
  { runId: optionalArgument("run", "Only this run"), ...storeParams, json },
  Effect.fnUntraced(function* (given) {
    const { out, err } = yield* Host
    const workspace = yield* openWorkspace(given)
    const now = yield* Clock.currentTimeMillis
    const corrupt: Array<unknown> = []
    const runs = given.runId
      ? Stream.fromEffect(workspace.inspect(given.runId))
      : inboxOf(workspace, (error) => corrupt.push(error))

    const entries: Array<object> = []
    yield* Stream.runForEach(runs, (run) =>
      Effect.sync(() => {
        const { runId, agent, actorId: requester, request } = run
        const about = { runId, agent, requester, task: request.task, stalled: run.stalled }
        if (run.stalled !== undefined && run.pending.length === 0) {
          entries.push({ ...about, kind: "stalled" })
          if (!given.json) showStanding(out, workspace.suggest, run, now)
        }
        for (const entry of run.pending) {
          entries.push({ ...about, ...entry, expired: isExpired(entry, now) })
          if (given.json) continue
          showPending(out, run, entry, now)
          showAnswers(out, workspace.suggest, run, entry, now)
        }
      })
    )
    if (given.json) out.json(entries)
    else if (entries.length > 0) out.verbatim(`\n${plural(entries.length, "answer")} needed.\n`)
    else if (corrupt.length === 0) out.line(`Nothing waits for an answer in ${given.runId ?? workspace.tenantId}.`)
    for (const error of corrupt) err.line(`error: ${explain(error).message}`, "red")
    return corrupt.length > 0 ? ExitCode.corrupt : ExitCode.ok
  })
)
