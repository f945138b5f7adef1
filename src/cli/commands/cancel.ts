import * as Effect from "effect/Effect"
import { report } from "../Driver.js"
import { refusal } from "../exit.js"
import { Host } from "../Host.js"
import { define, type Leaf } from "../parse/define.js"
import { option, text } from "../parse/params.js"
import { actor, actorIdOf, json, runId, storeParams } from "../setup/settings.js"
import { openWorkspace } from "../setup/Workspace.js"

export const cancel: Leaf = define(
  { name: "cancel", summary: "End a run, whichever process has it" },
  { runId, ...storeParams, actor, reason: option("reason", text("TEXT"), "Recorded with the cancellation"), json },
  Effect.fnUntraced(function* (given) {
    const { runId, reason } = given
    const { out } = yield* Host
    const actorId = yield* actorIdOf(given.actor)
    const workspace = yield* openWorkspace(given)
    if (reason !== undefined) yield* workspace.demandRedaction(runId)
    const result = yield* workspace.harness.cancel({ tenantId: workspace.tenantId, runId, actorId, reason })
    if (result.status !== "cancelled" && result.status !== "cancelling") {
      return yield* refusal(`Run ${runId} had already ended, as ${result.status}, so nothing was cancelled`)
    }
    if (given.json) out.json(result)
    else if (result.status === "cancelled") yield* report(workspace, yield* workspace.inspect(runId), false)
    else out.line(`Run ${runId} is in the middle of a write. It ends once the result of that is recorded.`, "yellow")
  })
)
