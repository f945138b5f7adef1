import * as Effect from "effect/Effect"
import type { DataOf } from "../contract/AgentEvent.js"
import type { Carrier } from "../contract/Extension.js"
import type { JournalCorrupt } from "../contract/errors.js"
import type { Message } from "../contract/Message.js"
import type { StoreError } from "../contract/StoreError.js"
import type { State } from "../lifecycle/State.js"
import { transcriptOf } from "../lifecycle/transcript.js"
import { corrupt } from "./chain.js"
import { Journal } from "./Journal.js"

export interface History {
  readonly messages: ReadonlyArray<Message>
  /** The session's run before this one. */
  readonly previous: State | undefined
}

/** A request that the model refused outright would otherwise be refused again in every later run of its session. */
const wasRefused = ({ phase, lastResponse }: State): boolean =>
  lastResponse === undefined &&
  phase._tag === "Failed" &&
  phase.error._tag === "ModelError" &&
  (phase.error.reason === "invalid_request" || phase.error.reason === "context_length")

/** What was said in the session before this run, from verified journals. */
export const historyOf = ({
  core,
  key,
  clock,
  state
}: Journal): Effect.Effect<History, StoreError | JournalCorrupt> => {
  const { tenantId, runId: before } = key
  const { sessionId } = state.started.request
  const limit = core.limits.maxSessionRuns
  if (sessionId === undefined || limit === 0) return Effect.succeed({ messages: [], previous: undefined })
  return Effect.flatMap(core.store.loadSession({ tenantId, sessionId, before, limit }), (runs) => {
    const messages: Array<Message> = []
    let previous: State | undefined
    for (const stored of runs) {
      const earlier = new Journal(core, { tenantId, runId: stored.row.runId }, clock)
      const broken = earlier.absorb(stored)
      if (broken) return Effect.fail(broken)
      if (earlier.state.started.request.sessionId !== sessionId) {
        return Effect.fail(corrupt(earlier.key, 0, "tampered", `it was moved into session ${sessionId}`))
      }
      if (wasRefused(earlier.state)) continue
      previous = earlier.state
      for (const message of transcriptOf(earlier.events)) messages.push(message)
    }
    return Effect.succeed({ messages, previous })
  })
}

/** The native state in a transcript that a provider will not be sent. */
export const droppedFor = (provider: string, messages: ReadonlyArray<Message>): DataOf<"run.migrated">["dropped"] => {
  const counts = new Map<string, number>()
  const drop = (what: string): void => void counts.set(what, (counts.get(what) ?? 0) + 1)
  const dropExtensions = ({ extensions = [] }: Carrier): void => {
    for (const { schema } of extensions) drop(schema)
  }
  for (const message of messages) {
    if (message.role !== "assistant" || message.origin === provider) continue
    dropExtensions(message)
    for (const part of message.content) {
      if (part.type === "reasoning") drop("reasoning")
      dropExtensions(part)
    }
  }
  return Array.from(counts, ([what, count]) => ({ what, count }))
}
