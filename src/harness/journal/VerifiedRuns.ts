import type { Entry, StoredRun } from "../../store/RunStore.js"
import type { EarlierRun } from "./session/EarlierRun.js"

interface Known {
  readonly length: number
  readonly seal: string
  readonly entries: ReadonlyArray<Entry>
  readonly reading: EarlierRun
  readonly characters: number
}

const ENTRY_CHARACTERS = 100

const charactersIn = ({ entries }: StoredRun): number =>
  entries.reduce((sum, { body }) => sum + body.length + ENTRY_CHARACTERS, 0)

const isSame = (a: Entry, b: Entry | undefined): boolean =>
  a.hash === b?.hash && a.body === b.body && a.sequence === b.sequence && a.format === b.format && a.keyId === b.keyId

// Ids hold no control character.
const keyOf = (tenantId: string, { row }: StoredRun): string => `${tenantId}\n${row.runId}`

/**
 * What was read from lately verified runs, so that a session's next turn need not verify them again. A reading is given
 * only for the very text that it came from, so a run that has since been edited or deleted is not found.
 */
export class VerifiedRuns {
  /** The least recently used comes first. */
  readonly #known = new Map<string, Known>()
  #characters = 0

  constructor(readonly maxCharacters = 8_000_000) {}

  get(tenantId: string, stored: StoredRun): EarlierRun | undefined {
    const { row, entries } = stored
    const key = keyOf(tenantId, stored)
    const known = this.#known.get(key)
    if (known?.seal !== row.seal || known.length !== row.length || known.entries.length !== entries.length)
      return undefined
    if (!entries.every((entry, index) => isSame(entry, known.entries[index]))) return undefined
    this.#known.delete(key)
    this.#known.set(key, known)
    return known.reading
  }

  add(tenantId: string, stored: StoredRun, reading: EarlierRun): void {
    const key = keyOf(tenantId, stored)
    const characters = charactersIn(stored)
    this.#forget(key)
    // One huge run would push out all the others.
    if (characters > this.maxCharacters / 10) return
    const { length, seal } = stored.row
    this.#known.set(key, { length, seal, entries: stored.entries.map((entry) => ({ ...entry })), reading, characters })
    this.#characters += characters
    for (const oldest of this.#known.keys()) {
      if (this.#characters <= this.maxCharacters) break
      this.#forget(oldest)
    }
  }

  #forget(key: string): void {
    this.#characters -= this.#known.get(key)?.characters ?? 0
    this.#known.delete(key)
  }

  clear(): void {
    this.#known.clear()
    this.#characters = 0
  }
}
