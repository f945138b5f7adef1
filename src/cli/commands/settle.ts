import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Json } from "../../index.js"
import { refusal, usageError } from "../exit.js"
import { Host } from "../Host.js"
import { define, type Leaf } from "../parse/define.js"
import { argument, oneOf, option, text, type Value } from "../parse/params.js"
import { actor, andResume, json, roles, runId, storeParams } from "../setup/settings.js"
import { answering } from "./answering.js"

const jsonValue: Value<Json> = {
  placeholder: "JSON",
  expected: "JSON",
  read: (given) => Option.getOrUndefined(Option.liftThrowable(JSON.parse)(given))
}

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
      given,
      Effect.fnUntraced(function* ({ workspace: { harness, tenantId }, actor, run: { runId, pending } }) {
        const { out } = yield* Host
        if (pending.some(({ id, kind }) => id === pendingId && kind === "approval")) {
          return yield* refusal(`${pendingId} is an approval. Answer it with \`effect-harness approve\` or \`reject\``)
        }
        yield* harness.settle({ ...actor, tenantId, runId, pendingId, resolution, output, candidate, reason })
        if (!given.json) out.line(`Settled${resolution ? ` as ${resolution}` : ""} by ${actor.actorId}`, "green")
        return [pendingId]
      })
    )
  }
)
