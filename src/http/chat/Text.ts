import type { Writer } from "./Protocol.js"

/** Ends a text that has turned out wrong, where the client cannot be made to drop it. */
export const WITHDRAWN = "… [withdrawn]"

/**
 * One response's text, which may be said several times: in deltas, by another attempt, and whole at the end. The client
 * is sent what it lacks, and what it has is withdrawn if that turns out wrong.
 */
export class Text {
  #id: string
  #shown = ""
  #hasWritten = false
  /** How much has been said this time. */
  heard = 0

  constructor(
    readonly writer: Writer,
    readonly responseId: string,
    id = responseId
  ) {
    this.#id = id
    this.#begin()
  }

  #begin(): void {
    while (this.writer.textOf(this.#id).endsWith(WITHDRAWN)) this.#id += "'"
    this.#shown = this.writer.textOf(this.#id)
    this.heard = 0
  }

  #withdraw(): void {
    this.writer.withdraw(this.responseId, this.#id)
    this.#begin()
  }

  say(piece: string): void {
    const { heard } = this
    const overlap = heard < this.#shown.length ? this.#shown.slice(heard, heard + piece.length) : ""
    if (!piece.startsWith(overlap)) {
      const whole = this.#shown.slice(0, heard) + piece
      this.#withdraw()
      this.say(whole)
      return
    }
    const fresh = piece.slice(overlap.length)
    this.heard += piece.length
    this.#shown += fresh
    this.#hasWritten ||= fresh !== ""
    if (fresh !== "") this.writer.text(this.responseId, this.#id, fresh)
  }

  /** `whole` is what was recorded. Without it, the text stays as far as it got. */
  end(whole?: string): void {
    if (whole !== undefined) {
      while (!whole.startsWith(this.#shown.trimEnd())) this.#withdraw()
      this.heard = 0
      this.say(whole)
    }
    this.writer.endText(this.#id)
  }

  /** For an attempt that nothing will complete. */
  abandon(): void {
    this.end(this.#hasWritten ? "" : undefined)
  }
}
