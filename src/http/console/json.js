import { disclosure, h, hasUnseen } from "./dom.js"

const stringToken = /("[^"\\]*(?:\\.[^"\\]*)*":?)/
const beyondAscii = /[^\n -~]/g
const rightToLeft = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u
const mixedAlphabets = /[a-z][\p{sc=Cyrillic}\p{sc=Greek}]|[\p{sc=Cyrillic}\p{sc=Greek}][a-z]/iu

/** Each string is isolated, so that right-to-left text in one cannot move a key or a number outside it. */
const highlighted = (/** @type {string} */ text) =>
  h(
    "pre",
    { class: "json" },
    text
      .split(stringToken)
      .map((piece, index) =>
        index % 2 === 0 ? piece : h("bdi", { dir: "ltr", class: piece.endsWith(":") ? "key" : "string" }, piece)
      )
  )

/**
 * @param {unknown} value
 * @param {(key: string, value: any) => unknown} [replacer]
 */
export const jsonBlock = (value, replacer) => highlighted(JSON.stringify(value, replacer, 2))

/** @param {string} text */
const doubtAbout = (text) => {
  if (hasUnseen(text)) return "These arguments hold characters that would not show. Each is marked with its code."
  if (rightToLeft.test(text)) return "These arguments hold right-to-left text, which can reorder the digits beside it."
  if (mixedAlphabets.test(text))
    return "These arguments mix alphabets within a word, so letters may not be what they seem."
  return /[\u00a0\u202f\u3000]/.test(text)
    ? "These arguments hold special spaces, which look like plain ones."
    : undefined
}

/**
 * A call's arguments in full, never clipped or scrolled, with a warning where they could read as something else.
 * @param {unknown} input
 */
export const exactArguments = (input) => {
  const text = JSON.stringify(input, null, 2)
  const ascii = text.replace(beyondAscii, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
  const doubt = doubtAbout(text)
  const escaped = ascii !== text && disclosure("The same, in ASCII and in stored order", () => highlighted(ascii))
  if (escaped && doubt) escaped.open = true
  return h("div", { class: "arguments" }, doubt && h("p", { class: "notice bad" }, doubt), highlighted(text), escaped)
}
