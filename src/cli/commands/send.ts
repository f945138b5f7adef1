import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import { Host } from "../Host.js"
import { define, type Leaf } from "../parse/define.js"
import { argument, option, text } from "../parse/params.js"
import { actor, actorIdOf, json, runId, storeParams } from "../setup/settings.js"
import { textOf } from "../setup/text.js"
import { openWorkspace } from "../setup/Workspace.js"

export const send: Leaf = define(
  {
    name: "send",
    summary: "Send a message to a run in progress, as its requester",
    details: ["It answers nothing that the run waits for."]
  },
  {
    runId,
    message: argument("text", 'The message, or "-" to read it from standard input'),
    ...storeParams,
    actor,
    id: option("id", text("ID"), "The message's id. The same one again sends nothing [random]"),
    json
  },
  Effect.fnUntraced(function* (given) {
    const { runId, id: messageId = randomUUID() } = given
    const { out } = yield* Host
    const [text, actorId] = [yield* textOf(given.message, "message"), yield* actorIdOf(given.actor)]
    const { harness, tenantId, demandRedaction } = yield* openWorkspace(given)
    yield* demandRedaction(runId)
    yield* harness.send({ tenantId, runId, actorId, messageId, text })
    if (given.json) out.json({ runId, messageId })
    else out.line("Recorded. The model gets it before its next step.", "green")
  })
)
