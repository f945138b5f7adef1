import type { Message } from "../contract/Message.js"
import type { State } from "../lifecycle/State.js"

export interface VerifiedRun {
  readonly state: State
  readonly transcript: ReadonlyArray<Message>
}

/**
 * Runs that were lately verified, so that a session's next turn need not verify them again. Each is found by its
 * whole stored text, so one that has since been edited or deleted is not found.
 */
export class VerifiedRuns {
  /** The least recently used comes first. */
  readonly #runs = new Map<string, VerifiedRun>()
  #characters = 0

  constructor(readonly maxCharacters = 4_000_000) {}

  get(storedText: string): VerifiedRun | undefined {
    const run = this.#runs.get(storedText)
    if (this.#runs.delete(storedText) && run) this.#runs.set(storedText, run)
    return run
  }

  add(storedText: string, run: VerifiedRun): void {
    // One huge run would push out all the others.
    if (storedText.length > this.maxCharacters / 10) return
    this.#runs.set(storedText, run)
    this.#characters += storedText.length
    for (const oldest of this.#runs.keys()) {
      if (this.#characters <= this.maxCharacters) break
      this.#runs.delete(oldest)
      this.#characters -= oldest.length
    }
  }

  clear(): void {
    this.#runs.clear()
    this.#characters = 0
  }
}
