import { createHash, createHmac, createSecretKey, type KeyObject } from "node:crypto"
import * as Redacted from "effect/Redacted"
import { JournalCorrupt } from "../../contract/errors.js"
import type { RunKey } from "../../contract/Identity.js"
import { FORMAT } from "../../lifecycle/format.js"
import type { Entry, RunRow } from "../../store/RunStore.js"
import type { Options } from "../settings.js"

const MIN_SECRET_LENGTH = 16

export const corrupt = (
  { runId }: RunKey,
  sequence: number,
  reason: JournalCorrupt["reason"],
  why: string
): JournalCorrupt =>
  new JournalCorrupt({ runId, sequence, reason, message: `The journal of run ${runId}, at entry ${sequence}: ${why}` })

/** Links entries by hash, or by HMAC where there is a key. */
export class Chain {
  readonly #keys = new Map<string, KeyObject>()
  readonly #signingKeyId: string | null
  readonly #acceptUnkeyed: boolean

  /** Throws on a key that is not usable. */
  constructor({ keys = [], acceptUnkeyed = false }: Options) {
    for (const { id, secret } of keys.filter((key) => key !== "unkeyed")) {
      if (!/^[\w.-]{1,64}$/.test(id)) throw new Error("a key id has 1 to 64 letters, digits, _, . or -")
      if (this.#keys.has(id)) throw new Error(`two keys have the id ${id}`)
      const text = Redacted.value(secret)
      if (text.length < MIN_SECRET_LENGTH) throw new Error(`key ${id} has fewer than ${MIN_SECRET_LENGTH} characters`)
      this.#keys.set(id, createSecretKey(text, "utf8"))
    }
    const [first = "unkeyed"] = keys
    this.#signingKeyId = first === "unkeyed" ? null : first.id
    this.#acceptUnkeyed = acceptUnkeyed || first === "unkeyed" || keys.includes("unkeyed")
  }

  // Ids hold no control character, so a line break parts the fields without ambiguity.
  #digest(keyId: string | null, { tenantId, runId }: RunKey, text: string): string {
    const key = keyId === null ? undefined : this.#keys.get(keyId)
    const hash = key ? createHmac("sha256", key) : createHash("sha256")
    return hash.update(`${keyId ?? ""}\n${tenantId}\n${runId}\n${text}`).digest("base64url")
  }

  #hash(key: RunKey, previous: Entry | undefined, { format, keyId, sequence, body }: Omit<Entry, "hash">): string {
    return this.#digest(keyId, key, `entry\n${format}\n${sequence}\n${previous?.hash ?? ""}\n${body}`)
  }

  link(key: RunKey, previous: Entry | undefined, body: string): Entry {
    const entry = {
      sequence: (previous?.sequence ?? -1) + 1,
      format: FORMAT,
      // No unsigned entry may follow a signed one, which a process further into a rollout may have written.
      keyId: this.#signingKeyId ?? previous?.keyId ?? null,
      body,
      hash: ""
    }
    entry.hash = this.#hash(key, previous, entry)
    return entry
  }

  seal(key: RunKey, last: Entry): string {
    return this.#digest(last.keyId, key, `seal\n${last.sequence}\n${last.hash}`)
  }

  /** Whether a signature by this key can be believed with no journal beside it to say that it should be another's. */
  trusts(keyId: string | null): boolean {
    return keyId === null ? this.#keys.size === 0 : this.#keys.has(keyId)
  }

  #faultIn(key: RunKey, previous: Entry | undefined, entry: Entry): [JournalCorrupt["reason"], string] | undefined {
    if (entry.format > FORMAT)
      return ["newer_format", `it has format ${entry.format}. Upgrade effect-harness to read it`]
    if (entry.keyId !== null && !this.#keys.has(entry.keyId)) {
      return ["unknown_key", `it is signed with key ${entry.keyId}, which is not configured`]
    }
    if (entry.keyId === null && (!this.#acceptUnkeyed || (previous?.keyId ?? null) !== null)) {
      return ["unkeyed", "it is not signed. If it was written before keys were configured, add unkeyed to the keys"]
    }
    const inPlace = entry.sequence === (previous?.sequence ?? -1) + 1
    if (inPlace && entry.hash === this.#hash(key, previous, entry)) return undefined
    return ["tampered", "it was changed, moved or copied from elsewhere, or the one before it is missing"]
  }

  /** Checks entries that follow one already checked, and that the last of them is the last there is. */
  verify(
    key: RunKey,
    checked: Entry | undefined,
    entries: ReadonlyArray<Entry>,
    row: RunRow
  ): JournalCorrupt | undefined {
    let previous = checked
    for (const entry of entries) {
      const fault = this.#faultIn(key, previous, entry)
      if (fault) return corrupt(key, (previous?.sequence ?? -1) + 1, ...fault)
      previous = entry
    }
    if (previous && row.length === previous.sequence + 1 && row.seal === this.seal(key, previous)) return undefined
    return corrupt(key, (previous?.sequence ?? -1) + 1, "tampered", "entries were removed from, or added to, its end")
  }
}
