import * as Effect from "effect/Effect"
import type { Agent } from "../../agent/Agent.js"
import { MigrateRequest } from "../../contract/Commands.js"
import { requestParser } from "../../contract/checks.js"
import { InvalidRequest, type ResumeError } from "../../contract/errors.js"
import { isFinal } from "../../lifecycle/State.js"
import { transcriptOf } from "../../lifecycle/transcript.js"
import type { Provider } from "../../provider/Provider.js"
import type { Environment } from "../Environment.js"
import { droppedFor } from "../journal/dropped.js"
import { openJournal } from "../journal/Journal.js"
import { loadHistory } from "../owner/opening.js"
import { busy, demandRoot } from "./activate.js"
import { admitProvider, currentProvider } from "./admission.js"
import { checkAgent } from "./takeOver.js"

const parseMigrateRequest = requestParser(MigrateRequest)

/** Records that a run with no owner is now on the present provider. Nothing runs, and what it waits for stays. */
export const migrate = Effect.fnUntraced(function* (
  env: Environment,
  agent: Agent<unknown>,
  given: MigrateRequest
): Effect.fn.Return<void, ResumeError, Provider> {
  const { actorId, ...key } = yield* parseMigrateRequest(given)
  const journal = yield* openJournal(env, key)
  yield* demandRoot(journal)
  yield* checkAgent(journal, agent.name)
  const provider = yield* currentProvider
  const { manifest } = provider
  while (true) {
    const { state, events } = journal
    const from = state.manifest.provider
    const moves = from !== manifest.provider
    if (!moves && state.manifest.nameInApp === manifest.nameInApp) return
    if (isFinal(state)) return yield* new InvalidRequest({ message: `Run ${key.runId} has ended` })
    if (journal.hasLiveOwner) return yield* busy(journal)
    yield* admitProvider(env, provider, { ...state.started, agent }, moves)
    const history = yield* loadHistory({ agent, provider, journal, onDelta: undefined })
    const messages = [...history.messages, ...transcriptOf(events)]
    const dropped = moves ? droppedFor(manifest.provider, messages, state.reference) : []
    journal.stageOwn([{ kind: "run.migrated", data: { actorId, from, manifest, dropped } }])
    if ((yield* journal.append("bystander")) === "appended") return
    yield* journal.refresh()
  }
})
