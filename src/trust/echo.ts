import * as querystring from "node:querystring"
import { delimited, withoutPadding } from "./tokens.js"

/** A shorter value turns up inside longer ones by chance, as 100 does in the order number 71001. */
const MIN_LENGTH_INSIDE_A_WORD = 6

/** Wherever a token ends a part does too, or a plain echo of `ABC™` would vouch for `ABC`. */
const partsOf = (text: string): ReadonlyArray<string> =>
  delimited(text)
    .normalize("NFKD")
    .replace(/[\p{M}\p{Cf}]/gu, "")
    .toUpperCase()
    .match(/\p{L}+|\p{N}+/gu) ?? []

/** However many backslashes, since JSON may be nested in JSON. */
const withoutEscapes = (text: string): string =>
  text.replace(/\\+(?:u([\dA-Fa-f]{4})|[bfnrt])?/g, (_, code?: string) =>
    code ? String.fromCharCode(Number.parseInt(code, 16)) : " "
  )

/** A text, and what a tool or the reader of its result may make of it. */
const formsOf = (texts: ReadonlyArray<string>): Array<string> => {
  const forms = [...texts]
  for (const decode of [querystring.unescape, withoutEscapes, withoutPadding])
    for (const form of forms.flatMap((text) => [decode(text)].filter((decoded) => decoded !== text))) forms.push(form)
  return forms
}

/**
 * Tells whether a result may have a value only because its call's input did. A tool may tidy what it repeats, so case,
 * accents, escapes, punctuation and the zeros around a number are ignored.
 */
export const echoOf = (input: ReadonlyArray<string>): ((value: string) => boolean) => {
  const edges = new Set([0])
  let letters = ""
  for (const part of formsOf(input).flatMap(partsOf)) {
    letters += part
    edges.add(letters.length)
  }
  const holds = (value: string): boolean => {
    const wanted = partsOf(value).join("")
    if (wanted === "") return input.some((text) => text.includes(value))
    for (let at = letters.indexOf(wanted); at !== -1; at = letters.indexOf(wanted, at + 1)) {
      if (wanted.length >= MIN_LENGTH_INSIDE_A_WORD || (edges.has(at) && edges.has(at + wanted.length))) return true
    }
    return false
  }
  return (value) => holds(value) || holds(withoutPadding(value))
}
