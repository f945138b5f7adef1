interface Layout {
  /** What stands left of the first line, of a line after a break in the text, and of one that was wrapped. */
  readonly margins: { readonly first: string; readonly broken: string; readonly wrapped: string }
  /** At least 6, the width of an escape. */
  readonly width: number
  readonly escape: (text: string) => string
}

// Text with no spaces, such as Chinese or JSON, should still appear as it arrives.
const LONGEST_HELD = 40

const unbreakable = /\\u[0-9a-f]{4}|./gsu

/** Errs on the wide side, so that the terminal never has to wrap a line itself. */
export const widthOf = (text: string): number => {
  let width = 0
  for (const character of text) width += character < "\u1100" ? 1 : 2
  return width
}

/**
 * Text that nobody vouches for, kept to the right of a margin. It wraps its own lines, since a line that the terminal
 * wrapped would start at the left edge, where it could pass for one of ours. The text may arrive in any pieces.
 */
export class Column {
  readonly #write: (text: string) => void
  readonly #layout: Layout
  /** The last word, which the next piece may continue. */
  #held = ""
  #breaks = 0
  /** The width taken of the current line. Undefined before the first. */
  #used: number | undefined

  constructor(write: (text: string) => void, layout: Layout) {
    this.#write = write
    this.#layout = layout
  }

  add(piece: string): void {
    const text = this.#held + piece
    const wordStart = Math.max(text.lastIndexOf(" "), text.lastIndexOf("\n")) + 1
    const endsInHalf = /[\r\ud800-\udbff]/.test(text.slice(-1))
    const cut = text.length - wordStart <= LONGEST_HELD ? wordStart : text.length - Number(endsInHalf)
    this.#held = text.slice(cut)
    this.#write(this.#lay(text.slice(0, cut)))
  }

  /** Ends the last line, after `piece`. A column that got no text leaves no line. */
  end(piece = ""): void {
    const rest = this.#lay(this.#held + piece)
    this.#write(this.#used === undefined ? "" : `${rest}\n`)
  }

  #lay(text: string): string {
    let laid = ""
    for (const token of text.replaceAll("\t", "  ").split(/(\r?\n| )/)) {
      if (token.endsWith("\n")) this.#breaks++
      else if (token !== "") laid += this.#startLine() + this.#place(this.#layout.escape(token))
    }
    return laid
  }

  /** Breaks are held until text follows them, and leave one empty line at most. */
  #startLine(): string {
    const { first, broken } = this.#layout.margins
    const start = this.#used === undefined ? first : `\n${broken}`.repeat(Math.min(this.#breaks, 2))
    if (start !== "") this.#used = 0
    this.#breaks = 0
    return start
  }

  #place(word: string): string {
    const { width, margins } = this.#layout
    const size = widthOf(word)
    if (size > width) return word.replace(unbreakable, (piece) => this.#place(piece))
    const used = (this.#used ?? 0) + size
    this.#used = used > width ? size : used
    return used > width ? `\n${margins.wrapped}${word}` : word
  }
}
