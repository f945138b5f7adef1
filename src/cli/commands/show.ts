import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { report } from "../Driver.js"
import { ExitCode, exitCodeOf } from "../exit.js"
import { Host } from "../Host.js"
import { Timeline } from "../output/Timeline.js"
import { define, type Leaf } from "../parse/define.js"
import { flag } from "../parse/params.js"
import { runId, storeParams } from "../setup/settings.js"
import { openWorkspace } from "../setup/Workspace.js"

export const show: Leaf = define(
  { name: "show", summary: "Show a run's timeline" },
  {
    runId,
    ...storeParams,
    follow: flag("follow", "Keep showing it, through pauses, and exit by its outcome"),
    full: flag("full", "Do not shorten long arguments and results"),
    json: flag("json", "Print each recorded event as a line of JSON")
  },
  Effect.fnUntraced(function* (given) {
    const { runId, follow, full, json } = given
    const { out } = yield* Host
    const workspace = yield* openWorkspace(given)
    const { agent, provider, actorId } = yield* workspace.inspect(runId)
    if (!json) out.line(`Run ${runId}: ${agent} on ${provider}, requested by ${actorId}`, "bold")

    const timeline = new Timeline(out, { times: true, full })
    yield* workspace.harness.events({ tenantId: workspace.tenantId, runId, follow }).pipe(
      Stream.runForEach((event) => Effect.sync(() => (json ? out.json(event) : timeline.add(event)))),
      Effect.raceFirst(out.broken)
    )
    const run = yield* workspace.inspect(runId)
    if (!json) yield* report(workspace, run, false, timeline.lastText)
    return follow ? exitCodeOf(run) : ExitCode.ok
  })
)
