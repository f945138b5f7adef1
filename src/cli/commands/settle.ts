import * as Effect from "effect/Effect"
import { demandKind } from "../approvals.js"
import { usageError } from "../exit.js"
import { Host } from "../Host.js"
import { define, type Leaf } from "../parse/define.js"
import { argument, jsonValue, oneOf, option, text } from "../parse/params.js"
import { actor, andResume, json, roles, runId, storeParams } from "../setup/settings.js"
import { answering } from "./answering.js"

export const settle: Leaf = define(
  {
    name: "settle",
    summary: "Say what became of an uncertain write, or answer a deferred model call",
    details: [
      "Look in the system that the tool writes to first. Then:",
      "  done    it took effect, and is not run again",
      "  failed  it had no effect, and the model is told so",
      "  retry   it had no effect, and runs once more. Not once the run has ended"
    ]
  },
  {
    runId,
    id: argument("id", "The entry's id, as `pending` shows it"),
    resolution: option("as", oneOf("WORD", ["done", "failed", "retry"]), "done, failed or retry"),
    output: option("output", jsonValue, "With --as done: the result that the model is given"),
    candidate: option("answer", text("TEXT"), "The model's answer to a deferred call"),
    reason: option("reason", text("TEXT"), "Recorded with the answer"),
    ...storeParams,
    actor,
    roles,
    andResume,
    json
  },
  ({ id: pendingId, resolution, output, candidate, reason, ...given }) => {
    if ((resolution === undefined) === (candidate === undefined)) {
      return usageError("Give --as with done, failed or retry, or else --answer for a deferred model call")
    }
    if (output !== undefined && resolution !== "done") return usageError("--output goes only with --as done")
    return answering(
      { ...given, recordsText: [output, candidate, reason].some((text) => text !== undefined) },
      Effect.fnUntraced(function* ({ workspace: { harness, tenantId }, actor, run }) {
        const { out } = yield* Host
        yield* demandKind(run, pendingId, "uncertain_effect", "deferred_model")
        yield* harness.settle({
          ...actor,
          tenantId,
          runId: run.runId,
          pendingId,
          resolution,
          output,
          candidate,
          reason
        })
        if (!given.json) out.line(`Settled${resolution ? ` as ${resolution}` : ""} by ${actor.actorId}`, "green")
        return [pendingId]
      })
    )
  }
)
