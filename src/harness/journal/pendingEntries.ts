import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { Pending } from "../../contract/RunOutcome.js"
import type { RunRow } from "../../store/RunStore.js"
import type { Chain } from "./chain.js"

// The text is the key's id, the signature and the entries as JSON, each on a line.

const decodePending = Schema.decodeEither(Schema.parseJson(Schema.Array(Pending)))

/** It covers what an approver reads beside the entries, and through the row's seal the journal that they came from. */
const signatureOf = (chain: Chain, row: RunRow, keyId: string | null, json: string): string => {
  const { seal, length, agent, actorId, sessionId, status, pending } = row
  const hash = `${JSON.stringify([seal, length, agent, actorId, sessionId, status, pending])}\n${json}`
  // No entry has this place, so a signature cannot pass for a journal's seal.
  return chain.seal(row, { sequence: -1, format: 0, keyId, hash, body: "" })
}

export const signPending = (
  chain: Chain,
  row: RunRow,
  keyId: string | null,
  entries: ReadonlyArray<Pending>
): string => {
  const json = JSON.stringify(entries)
  return `${keyId ?? ""}\n${signatureOf(chain, row, keyId, json)}\n${json}`
}

/** Good for scheduling, and not for showing. Nothing, if the row has no readable entries. */
export const unverifiedPending = ({ pendingEntries }: RunRow): ReadonlyArray<Pending> | undefined =>
  Either.getOrUndefined(decodePending(pendingEntries?.split("\n", 3)[2] ?? ""))

export const verifiedPending = (chain: Chain, row: RunRow): ReadonlyArray<Pending> | undefined => {
  const [keyId = "", signature, json = ""] = row.pendingEntries?.split("\n", 3) ?? []
  const isSigned = chain.trusts(keyId || null) && signature === signatureOf(chain, row, keyId || null, json)
  return isSigned ? unverifiedPending(row) : undefined
}
