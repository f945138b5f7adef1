import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { DataOf } from "../../contract/AgentEvent.js"
import type { Carrier } from "../../contract/Extension.js"
import type { JournalCorrupt } from "../../contract/errors.js"
import type { HistoryCut } from "../../contract/HistoryCut.js"
import type { Message } from "../../contract/Message.js"
import type { StoreError } from "../../contract/StoreError.js"
import type { State } from "../../lifecycle/State.js"
import { transcriptOf } from "../../lifecycle/transcript.js"
import type { StoredRun } from "../../store/RunStore.js"
import { corrupt } from "./chain.js"
import { Journal } from "./Journal.js"

/** What a session's later turns need from a run. It is plain JSON. */
interface EarlierRun extends Pick<State, "manifest" | "reference"> {
  readonly sessionId: string | undefined
  readonly succeeded: boolean
  readonly refused: boolean
  readonly transcript: ReadonlyArray<Message>
}

export interface History {
  readonly messages: ReadonlyArray<Message>
  /** The session's run before this one. */
  readonly previous: EarlierRun | undefined
  /** To be recorded, where this history leaves out something that the journal does not yet say it does. */
  readonly cut?: HistoryCut | undefined
}

/** What a history has to fit into. */
export interface Room {
  /** The smallest window among the provider's models, in tokens, where the price list knows it. */
  readonly window: number | undefined
  /** The estimated tokens of the instructions and tools. */
  readonly overhead: number
}

/** A request that the model refused outright would otherwise be refused again in every later run of its session. */
const wasRefused = ({ phase, lastResponse }: State): boolean =>
  lastResponse === undefined &&
  phase._tag === "Failed" &&
  phase.error._tag === "ModelError" &&
  (phase.error.reason === "invalid_request" || phase.error.reason === "context_length")

const verifyEarlier = (
  { env, key: { tenantId }, clock }: Journal,
  stored: StoredRun
): Either.Either<EarlierRun, JournalCorrupt> => {
  const storedText = JSON.stringify([tenantId, stored])
  const known = env.verified.get(storedText)
  if (known) return Either.right(JSON.parse(known))
  const earlier = new Journal(env, { tenantId, runId: stored.row.runId }, clock)
  const broken = earlier.absorb(stored)
  if (broken) return Either.left(broken)
  const { state, events } = earlier
  const run: EarlierRun = {
    manifest: state.manifest,
    reference: state.reference,
    sessionId: state.started.request.sessionId,
    succeeded: state.phase._tag === "Succeeded",
    refused: wasRefused(state),
    transcript: transcriptOf(events)
  }
  env.verified.add(storedText, JSON.stringify(run))
  return Either.right(run)
}

/** What was said in the session before this run, from verified journals. */
export const historyOf = (journal: Journal, _room: Room): Effect.Effect<History, StoreError | JournalCorrupt> => {
  const { env, key } = journal
  const { tenantId, runId: before } = key
  const { sessionId } = journal.state.started.request
  const limit = env.limits.maxSessionRuns
  if (sessionId === undefined || limit === 0) return Effect.succeed({ messages: [], previous: undefined })
  return Effect.flatMap(
    env.store.loadSession({
      tenantId,
      sessionId,
      actorId: journal.row.sharedSession ? null : journal.row.actorId,
      before,
      limit
    }),
    (runs) => {
      const messages: Array<Message> = []
      let previous: EarlierRun | undefined
      for (const stored of runs) {
        const earlier = verifyEarlier(journal, stored)
        if (Either.isLeft(earlier)) return Effect.fail(earlier.left)
        const run = earlier.right
        if (run.sessionId !== sessionId) {
          const moved = { tenantId, runId: stored.row.runId }
          return Effect.fail(corrupt(moved, 0, "tampered", `it was moved into session ${sessionId}`))
        }
        if (run.refused) continue
        previous = run
        for (const message of run.transcript) messages.push(message)
      }
      return Effect.succeed({ messages, previous })
    }
  )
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
