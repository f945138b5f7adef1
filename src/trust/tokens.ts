// These scripts put no space between words, or before a particle, so a change of script is a boundary. They share some
// accents with Latin.
const UNSPACED = String.raw`[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}]--[\u0300-\u036f\p{DI}]]`
// Marks and invisible characters belong to their word, or they could hide a boundary in it.
const WORDLIKE = String.raw`[\p{L}\p{N}\p{M}\p{Cf}\p{Pc}]`
const LETTER = `[${WORDLIKE}--${UNSPACED}]`
/** What holds an id, an address, a path, a time or an amount together, where it stands between two letters. */
const JOINER = String.raw`[\-.@+\/\\~\u2010-\u2013\u2212]+|['’](?!s\b)|(?<=\d)(?::(?=\d)|,(?=\d{1,3}(?!\d)))`
const SIGN_OR_ROOT = String.raw`[\-+\u2212](?=\d)|[.~]{0,2}\/{1,2}`
const URL = String.raw`[A-Za-z][A-Za-z\d+.\-]{0,31}:\/\/(?:(?!\]\()[^\s<>"\x60])*[^\s<>"\x60.,;:!?'’”*\)\]\}]`

const WORD = `${URL}|(?:${SIGN_OR_ROOT})?${LETTER}+(?:(?:${JOINER})${LETTER}+)*|[${WORDLIKE}&&${UNSPACED}]+`

const words = new RegExp(WORD, "gv")

/** The whole tokens of a text. Nothing is normalised, so a look-alike character makes another token. */
export const tokensIn = (text: string): ReadonlyArray<string> => text.match(words) ?? []

const pieces = new RegExp(`${WORD}|.`, "gsv")

/** A text with a mark around each token and each other character. It includes another only where whole tokens match. */
export const delimited = (text: string): string => `\n${text.replace(pieces, "$&\n")}`

/** A text with its numbers written as JSON would have them: `007` as `7`, and `1.50` as `1.5`. */
export const withoutPadding = (text: string): string =>
  text.replace(/(?<![\d.])0+(?=\d)|(?<=\d)(?:\.0+|(\.\d*[1-9])0+)(?!\d)/g, "$1")
