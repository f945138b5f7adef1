import type { Writer } from "./Protocol.js"

/**
 * One response's text, which may be said several times: in deltas, by another attempt, and whole at the end. The client
 * cannot take text back, so it is sent what it lacks, and a new text where what it has has turned out wrong.
 */
export class Text {
  #id: string
  #shown: string
  /** How much has been said this time. */
  heard = 0

  constructor(
    readonly writer: Writer,
    readonly responseId: string,
    id = responseId
  ) {
    this.#id = id
    this.#shown = writer.textOf(id)
  }

  say(piece: string): void {
    const { writer, heard } = this
    const overlap = heard < this.#shown.length ? this.#shown.slice(heard, heard + piece.length) : ""
    if (piece.startsWith(overlap)) {
      const fresh = piece.slice(overlap.length)
      this.heard += piece.length
      this.#shown += fresh
      if (fresh !== "") writer.text(this.responseId, this.#id, fresh)
      return
    }
    const whole = this.#shown.slice(0, heard) + piece
    this.end()
    this.#id += "'"
    this.#shown = writer.textOf(this.#id)
    this.heard = 0
    this.say(whole)
  }

  end(whole = ""): void {
    this.heard = 0
    this.say(whole)
    this.writer.endText(this.#id)
  }
}
