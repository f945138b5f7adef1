/**
 * What was read from lately verified runs, so that a session's next turn need not verify them again. Each is found by
 * its whole stored text, so one that has since been edited or deleted is not found. Readings are text too, so that no
 * turn can change one or hang more memory on it.
 */
export class VerifiedRuns {
  /** The least recently used comes first. */
  readonly #readings = new Map<string, string>()
  #characters = 0

  constructor(readonly maxCharacters = 4_000_000) {}

  get(storedText: string): string | undefined {
    const reading = this.#readings.get(storedText)
    if (reading === undefined) return undefined
    this.#readings.delete(storedText)
    this.#readings.set(storedText, reading)
    return reading
  }

  add(storedText: string, reading: string): void {
    const characters = storedText.length + reading.length
    // One huge run would push out all the others.
    if (characters > this.maxCharacters / 10) return
    this.#readings.set(storedText, reading)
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
