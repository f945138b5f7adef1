import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { clip } from "../../contract/describe.js"
import { InboxRun } from "../../contract/RunView.js"
import type { RunRow } from "../../store/RunStore.js"
import type { Chain } from "./chain.js"

// The text is the key's id, the signature and the entries as JSON, each on a line.

const TASK_PREVIEW_LENGTH = 500

const Waiting = InboxRun.pick("task", "pending")
type Waiting = typeof Waiting.Type

const decode = Schema.decodeEither(Schema.parseJson(Waiting))

/** What the inbox shows of a run besides its row. */
export const waitingOf = (task: string, pending: Waiting["pending"]): Waiting => ({
  task: clip(task, TASK_PREVIEW_LENGTH),
  pending
})

/** It covers what an approver reads beside the entries, and through the row's seal the journal that they came from. */
const signatureOf = (chain: Chain, row: RunRow, keyId: string | null, json: string): string => {
  const { seal, length, agent, actorId, sessionId, status, pending } = row
  const hash = `${JSON.stringify([seal, length, agent, actorId, sessionId, status, pending])}\n${json}`
  // No entry has this place, so a signature cannot pass for a journal's seal.
  return chain.seal(row, { sequence: -1, format: 0, keyId, hash, body: "" })
}

export const signPending = (chain: Chain, row: RunRow, keyId: string | null, waiting: Waiting): string => {
  const json = JSON.stringify(waiting)
  return `${keyId ?? ""}\n${signatureOf(chain, row, keyId, json)}\n${json}`
}

/** Good for scheduling, and not for showing. Nothing, if the row has no readable entries. */
export const unverifiedPending = ({ pendingEntries }: RunRow): Waiting | undefined =>
  Either.getOrUndefined(decode(pendingEntries?.split("\n", 3)[2] ?? ""))

export const verifiedPending = (chain: Chain, row: RunRow): Waiting | undefined => {
  const [keyId = "", signature, json = ""] = row.pendingEntries?.split("\n", 3) ?? []
  const isSigned = chain.trusts(keyId || null) && signature === signatureOf(chain, row, keyId || null, json)
  return isSigned ? unverifiedPending(row) : undefined
}
