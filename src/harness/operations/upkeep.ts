import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { AgentEvent } from "../../contract/AgentEvent.js"
import type { JournalCorrupt, ReadError } from "../../contract/errors.js"
import { decodeBody } from "../../lifecycle/format.js"
import { pendingOf } from "../../lifecycle/pending.js"
import { statusOf } from "../../lifecycle/State.js"
import type { Countersigning, Delivery, StoredRun } from "../../store/RunStore.js"
import type { Environment } from "../Environment.js"
import { type Chain, corrupt } from "../journal/chain.js"
import { emptyJournal, type Journal, openJournal } from "../journal/Journal.js"
import { signPending, waitingOf } from "../journal/pendingEntries.js"

/** What subscriptions and the jobs on a whole store need the keys for. It may change in any release. */
export interface Upkeep {
  readonly keys: Pick<Chain, "signingKeyId" | "accepts" | "needs">
  /** The verified event of a delivery. */
  readonly eventOf: (delivery: Delivery) => Effect.Effect<AgentEvent, ReadError>
  /** Verifies a run that may be from any store. */
  readonly verify: (stored: StoredRun) => Effect.Effect<void, JournalCorrupt>
  /** Verifies a run, and gives its row as that key signs it. */
  readonly countersign: (keyId: string, stored: StoredRun) => Effect.Effect<Countersigning, JournalCorrupt>
}

const journalOf = (env: Environment, stored: StoredRun): Effect.Effect<Journal, JournalCorrupt> =>
  Effect.tap(emptyJournal(env, stored.row), (journal) => journal.absorb(stored) ?? Effect.void)

const eventOf = (env: Environment, delivery: Delivery): Effect.Effect<AgentEvent, ReadError> => {
  const { runId, sequence, entry, previousHash } = delivery
  if (env.chain.vouchesFor(delivery, previousHash, entry)) {
    const event = decodeBody(entry.body, runId, entry.sequence)
    if (Either.isRight(event)) return Effect.succeed(event.right)
  }
  return Effect.flatMap(openJournal(env, delivery), ({ events }) =>
    Either.fromNullable(events[sequence], () => corrupt(delivery, sequence, "tampered", "it is missing"))
  )
}

export const upkeepOf = (env: Environment): Upkeep => ({
  keys: env.chain,
  eventOf: (delivery) => eventOf(env, delivery),
  verify: (stored) => Effect.asVoid(journalOf(env, stored)),
  countersign: (keyId, stored) =>
    Effect.map(journalOf(env, stored), ({ state }) => {
      const row = env.chain.countersign(keyId, stored)
      const { agent, request } = state.started
      const pending = pendingOf(state)
      // Nothing has vouched for the row's own fields, so an edit to them must not be signed.
      const signed = {
        ...row,
        agent,
        actorId: request.actorId,
        sessionId: request.sessionId ?? null,
        status: statusOf(state),
        pending: pending.length
      }
      const waiting = waitingOf(request.task, pending)
      return { ...row, pendingEntries: row.pendingEntries && signPending(env.chain, signed, keyId, waiting) }
    })
})
