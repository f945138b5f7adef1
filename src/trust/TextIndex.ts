import { delimited, tokensIn } from "./tokens.js"

interface Passage<Source> {
  readonly source: Source
  readonly text: string
  delimited?: string
}

/** Finds the texts in which a value occurs, exactly and as whole tokens, without reading the others. */
export class TextIndex<Source> {
  readonly #passages = new Map<string, Array<Passage<Source>>>()

  add(source: Source, text: string): void {
    const passage = { source, text }
    for (const token of tokensIn(text)) {
      const passages = this.#passages.get(token)
      if (passages === undefined) this.#passages.set(token, [passage])
      else if (passages.at(-1) !== passage) passages.push(passage)
    }
  }

  /** In the order in which they were added. A value with no token, such as "" or "*", occurs nowhere. */
  *sourcesOf(value: string): Iterable<Source> {
    const tokens = tokensIn(value)
    if (tokens.length === 0) return
    const rarest = tokens
      .map((token) => this.#passages.get(token) ?? [])
      .reduce((best, passages) => (passages.length < best.length ? passages : best))
    const phrase = tokens[0] === value ? undefined : delimited(value)
    for (const passage of rarest) {
      if (phrase !== undefined) passage.delimited ??= delimited(passage.text)
      if (phrase === undefined || passage.delimited?.includes(phrase)) yield passage.source
    }
  }
}
