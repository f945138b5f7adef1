/**
 * What was read from lately verified runs, so that a session's next turn need not verify them again. Each is found by
 * a digest of its whole stored text, so one that has since been edited or deleted is not found. Readings are text, so
 * that no turn can change one or hang more memory on it.
 */
export class VerifiedRuns {
  /** The least recently used comes first. */
  readonly #readings = new Map<string, string>()
  #characters = 0

  constructor(readonly maxCharacters = 4_000_000) {}

  get(digest: string): string | undefined {
    const reading = this.#readings.get(digest)
    if (reading === undefined) return undefined
    this.#readings.delete(digest)
    this.#readings.set(digest, reading)
    return reading
  }

  add(digest: string, reading: string): void {
    const characters = digest.length + reading.length
    // One huge run would push out all the others.
    if (characters > this.maxCharacters / 10) return
    this.#readings.set(digest, reading)
    this.#characters += characters
    for (const [oldest, itsReading] of this.#readings) {
      if (this.#characters <= this.maxCharacters) break
      this.#readings.delete(oldest)
      this.#characters -= oldest.length + itsReading.length
    }
  }

  clear(): void {
    this.#readings.clear()
    this.#characters = 0
  }
}
