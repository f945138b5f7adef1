import { createHash, createHmac, createSecretKey, type KeyObject } from "node:crypto"
import * as Redacted from "effect/Redacted"
import { JournalCorrupt } from "../../contract/errors.js"
import type { RunKey } from "../../contract/Identity.js"
import { FORMAT } from "../../lifecycle/format.js"
import type { Countersigning, Entry, RunRow, StoredRun } from "../../store/RunStore.js"
import type { Options } from "../settings.js"

const MIN_SECRET_LENGTH = 16

export const corrupt = (
  { runId }: RunKey,
  sequence: number,
  reason: JournalCorrupt["reason"],
  why: string
): JournalCorrupt =>
  new JournalCorrupt({ runId, sequence, reason, message: `The journal of run ${runId}, at entry ${sequence}: ${why}` })

type Fault = [reason: JournalCorrupt["reason"], why: string]

const unknownKey = (keyId: string): Fault => ["unknown_key", `it is signed with key ${keyId}, which is not configured`]

/** A newer key's word for a journal's first `length` entries. It is stored as its three fields, parted by spaces. */
interface Countersignature {
  readonly keyId: string
  readonly length: number
  readonly signature: string
}

const countersignatureOf = ({ countersignature }: RunRow): Countersignature | undefined => {
  if (!countersignature) return undefined
  const [keyId = "", length, signature = ""] = countersignature.split(" ")
  return { keyId, length: Number(length), signature }
}

/** Links entries by hash, or by HMAC where there is a key. */
export class Chain {
  readonly #keys = new Map<string, KeyObject>()
  readonly signingKeyId: string | null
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
    this.signingKeyId = first === "unkeyed" ? null : first.id
    this.#acceptUnkeyed = acceptUnkeyed || first === "unkeyed" || keys.includes("unkeyed")
  }

  // Ids hold no control character, so a line break parts the fields without ambiguity.
  #digest(keyId: string | null, { tenantId, runId }: RunKey, text: string): string {
    const key = keyId === null ? undefined : this.#keys.get(keyId)
    const hash = key ? createHmac("sha256", key) : createHash("sha256")
    return hash.update(`${keyId ?? ""}\n${tenantId}\n${runId}\n${text}`).digest("base64url")
  }

  #hash(
    key: RunKey,
    previous: string | null | undefined,
    { format, keyId, sequence, body }: Omit<Entry, "hash">
  ): string {
    return this.#digest(keyId, key, `entry\n${format}\n${sequence}\n${previous ?? ""}\n${body}`)
  }

  /** That key, or another if it has been retired. */
  #heldKeyFor(keyId: string | null): string | null {
    return keyId === null || this.#keys.has(keyId) ? keyId : (this.#keys.keys().next().value ?? null)
  }

  link(key: RunKey, previous: Entry | undefined, body: string): Entry {
    const entry = {
      sequence: (previous?.sequence ?? -1) + 1,
      format: FORMAT,
      // No unsigned entry may follow a signed one, which a process further into a rollout may have written.
      keyId: this.signingKeyId ?? this.#heldKeyFor(previous?.keyId ?? null),
      body,
      hash: ""
    }
    entry.hash = this.#hash(key, previous?.hash, entry)
    return entry
  }

  seal(key: RunKey, last: Entry): string {
    return this.#digest(last.keyId, key, `seal\n${last.sequence}\n${last.hash}`)
  }

  // It covers the entries' whole text, since without their own key nobody can tell whether a hash fits its entry.
  #countersignature(keyId: string, key: RunKey, entries: ReadonlyArray<Entry>): string {
    const text = createHash("sha256")
    for (const { sequence, format, keyId, hash, body } of entries) {
      text.update(JSON.stringify([sequence, format, keyId, hash, body]))
    }
    return this.#digest(keyId, key, `countersignature\n${entries.length}\n${text.digest("base64url")}`)
  }

  /** What a verified run's row needs so that the run verifies with this key alone. */
  countersign(keyId: string, { row, entries }: StoredRun): RunRow & Countersigning {
    const countersignature = `${keyId} ${entries.length} ${this.#countersignature(keyId, row, entries)}`
    // The next append replaces this seal, so a journal cannot be cut back to its countersigned part.
    return { ...row, countersignature, seal: this.seal(row, { ...(entries.at(-1) as Entry), keyId }) }
  }

  accepts(keyId: string | null): boolean {
    return keyId === null ? this.#acceptUnkeyed : this.#keys.has(keyId)
  }

  /** Whether a run would stop verifying without this key. Null stands for accepting unsigned entries. */
  needs(keyId: string | null, { row, entries }: StoredRun): boolean {
    const counter = countersignatureOf(row)
    const covered = counter && this.#keys.has(counter.keyId) ? counter.length : 0
    return counter?.keyId === keyId || entries.slice(covered).some((entry) => entry.keyId === keyId)
  }

  /** Whether a signature by this key can be believed with no journal beside it to say that it should be another's. */
  trusts(keyId: string | null): boolean {
    return keyId === null ? this.#keys.size === 0 : this.#keys.has(keyId)
  }

  /** Whether an entry can be believed by itself. If not, its whole journal may still vouch for it. */
  vouchesFor(key: RunKey, previousHash: string | null, entry: Entry): boolean {
    return entry.format <= FORMAT && this.trusts(entry.keyId) && entry.hash === this.#hash(key, previousHash, entry)
  }

  #faultIn(key: RunKey, previous: Entry | undefined, entry: Entry, isCountersigned: boolean): Fault | undefined {
    if (entry.format > FORMAT)
      return ["newer_format", `it has format ${entry.format}. Upgrade effect-harness to read it`]
    if (isCountersigned) return undefined
    if (entry.keyId !== null && !this.#keys.has(entry.keyId)) return unknownKey(entry.keyId)
    if (entry.keyId === null && (!this.#acceptUnkeyed || (previous?.keyId ?? null) !== null)) {
      return ["unkeyed", "it is not signed. If it was written before keys were configured, add unkeyed to the keys"]
    }
    const inPlace = entry.sequence === (previous?.sequence ?? -1) + 1
    if (inPlace && entry.hash === this.#hash(key, previous?.hash, entry)) return undefined
    return ["tampered", "it was changed, moved or copied from elsewhere, or the one before it is missing"]
  }

  #faultInSeal(key: RunKey, last: Entry | undefined, row: RunRow, counter?: Countersignature): Fault | undefined {
    const keyId = counter?.length === row.length ? counter.keyId : (last?.keyId ?? null)
    if (keyId !== null && !this.#keys.has(keyId)) return unknownKey(keyId)
    if (last && row.length === last.sequence + 1 && row.seal === this.seal(key, { ...last, keyId })) return undefined
    return ["tampered", "entries were removed from, or added to, its end"]
  }

  /**
   * Checks entries that follow one already checked, and that the last of them is the last there is. A countersignature
   * counts only for a journal that is given from its start.
   */
  verify(
    key: RunKey,
    checked: Entry | undefined,
    entries: ReadonlyArray<Entry>,
    row: RunRow
  ): JournalCorrupt | undefined {
    const counter = countersignatureOf(row)
    let covered = 0
    if (checked === undefined && counter && this.#keys.has(counter.keyId)) {
      const signed = entries.slice(0, counter.length)
      if (
        signed.length !== counter.length ||
        counter.signature !== this.#countersignature(counter.keyId, key, signed)
      ) {
        return corrupt(key, 0, "tampered", `the entries that key ${counter.keyId} countersigned have been changed`)
      }
      covered = counter.length
    }
    let previous = checked
    for (const [index, entry] of entries.entries()) {
      const fault = this.#faultIn(key, previous, entry, index < covered)
      if (fault) return corrupt(key, (previous?.sequence ?? -1) + 1, ...fault)
      previous = entry
    }
    const fault = this.#faultInSeal(key, previous, row, counter)
    return fault && corrupt(key, (previous?.sequence ?? -1) + 1, ...fault)
  }
}
