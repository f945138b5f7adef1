import * as querystring from "node:querystring"

/** A shorter value turns up inside longer ones by chance, as 100 does in the order number 71001. */
const MIN_LENGTH_INSIDE_A_WORD = 6

const partsOf = (text: string): ReadonlyArray<string> =>
  text
    .normalize("NFKD")
    .replace(/[\p{M}\p{Cf}]/gu, "")
    .toUpperCase()
    .match(/\p{L}+|\p{N}+/gu) ?? []

/**
 * Tells whether a result may have a value only because its call's input did. A tool may tidy what it repeats, so case,
 * accents, percent-encoding and punctuation are ignored.
 */
export const echoOf = (input: ReadonlyArray<string>): ((value: string) => boolean) => {
  const decoded = input.filter((text) => text.includes("%")).map((text) => querystring.unescape(text))
  const edges = new Set([0])
  let letters = ""
  for (const part of [...input, ...decoded].flatMap(partsOf)) {
    letters += part
    edges.add(letters.length)
  }
  return (value) => {
    const wanted = partsOf(value).join("")
    if (wanted === "") return input.some((text) => text.includes(value))
    for (let at = letters.indexOf(wanted); at !== -1; at = letters.indexOf(wanted, at + 1)) {
      if (wanted.length >= MIN_LENGTH_INSIDE_A_WORD || (edges.has(at) && edges.has(at + wanted.length))) return true
    }
    return false
  }
}
