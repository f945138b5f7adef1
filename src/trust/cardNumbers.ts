const MASK = "[card number]"

/** The prefixes and lengths that the card networks issue. */
const ISSUED = new RegExp(
  `^(?:${[
    String.raw`4(?:\d{12}|\d{15}|\d{18})`,
    String.raw`(?:5\d|2[2-7]|8[12])\d{14}`,
    String.raw`3[47]\d{13}`,
    String.raw`3[0689](?:\d{12}|\d{14})`,
    String.raw`(?:35|5[06-8]|6\d)\d{14,17}`
  ].join("|")})$`
)

/** How cards are printed. Only these are looked for among other numbers, such as an expiry date. */
const PRINTED = /^(?:\d\d|4,4,4,[1-4]|4,4,4,4,[1-3]|4,6,[45]|4,3,3,3)$/
const MAX_PRINTED_GROUPS = 5
const SHORTEST = 13
const MIN_IBAN_LENGTH = 15

/** A marketplace's order number. No card is grouped like it. */
const ORDER = /^\d{3}-\d{7}-\d{7}$/

/** ASCII, full-width, Arabic and Persian. In each, the code point's last four bits are the digit. */
const DIGIT = String.raw`[\d０-９\u0660-\u0669\u06f0-\u06f9]`
/** Spaces, dashes and quotes as a URL, JSON or HTML escapes them. Their digits are part of no number. */
const ESCAPE = String.raw`%2\d|\\u(?:00[aA]0|20[0-2][\da-fA-F])|\\[nrt]|&nbsp;|&#160;`
const SEPARATOR = String.raw`(?:[\s\p{Pd}\p{Cf}\u2212]|${ESCAPE}){1,8}`
const GROUPS = new RegExp(`${ESCAPE}|(${DIGIT}+)`, "g")

/** Digits that belong to something else are matched too, so that they are passed over whole. */
const CANDIDATES = new RegExp(
  [
    String.raw`(?<iban>\b[A-Z]{2}\d\d(?:[A-Z\d]{11,30}|(?: [A-Z\d]{4}){2,7}(?: [A-Z\d]{1,3})?)\b)`,
    String.raw`(?<id>\b[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}\b|\b(?=\d{0,31}[a-fA-F])[\da-fA-F]{32,128}\b)`,
    String.raw`\d{4}(?<mark>[.\/_+])(?:\d{4}\k<mark>\d{4}\k<mark>\d{4}|\d{6}\k<mark>\d{4,5})(?!\d)`,
    String.raw`(?<fraction>(?<=\d\.)\d{5,})`,
    `(?<escaped>${ESCAPE})`,
    `${DIGIT}+(?:${SEPARATOR}${DIGIT}+)*`
  ].join("|"),
  "gu"
)

const passesLuhn = (digits: string): boolean => {
  let sum = 0
  for (let place = 0; place < digits.length; place++) {
    const term = Number(digits[digits.length - 1 - place]) * (1 + (place % 2))
    sum += term > 9 ? term - 9 : term
  }
  return sum % 10 === 0
}

const isCard = (groups: ReadonlyArray<RegExpExecArray>): boolean => {
  const digits = groups
    .map(([group]) => group)
    .join("")
    .replace(/\D/g, (digit) => `${digit.charCodeAt(0) % 16}`)
  return ISSUED.test(digits) && passesLuhn(digits)
}

const isIban = (text: string): boolean => {
  const compact = text.replaceAll(" ", "")
  const digits = (compact.slice(4) + compact.slice(0, 4)).replace(
    /[A-Z]/g,
    (letter) => `${Number.parseInt(letter, 36)}`
  )
  return BigInt(digits) % 97n === 1n
}

/** How much of a text is an IBAN. The words and numbers after one can look like more of its groups. */
const ibanLength = (text: string): number => {
  for (let end = text.length; end >= MIN_IBAN_LENGTH; end = text.lastIndexOf(" ", end - 1))
    if (isIban(text.slice(0, end))) return end
  return 0
}

const maskedRun = (run: string, followsPlus: boolean): string => {
  if (run.length < SHORTEST || ORDER.test(run)) return run
  const groups = Array.from(run.matchAll(GROUPS)).filter(([, digits]) => digits)
  // As long as a German mobile number, with its +49.
  if (followsPlus && groups.map(([digits]) => digits).join("").length === SHORTEST) return run
  if (isCard(groups)) return MASK
  let masked = ""
  let end = 0
  for (const [first, { index }] of groups.entries()) {
    for (let count = MAX_PRINTED_GROUPS; count > 0; count--) {
      const window = groups.slice(first, first + count)
      const last = window[count - 1]
      if (!last || !PRINTED.test(window.map(([digits]) => digits.length).join()) || !isCard(window)) continue
      // Windows may overlap, and then either could be the card.
      if (index >= end) masked += run.slice(end, index) + MASK
      end = Math.max(end, last.index + last[0].length)
      break
    }
  }
  return masked + run.slice(end)
}

/**
 * Replaces payment card numbers, also those written with spaces or dashes. A number counts if it has a network's prefix
 * and length and a valid check digit.
 */
export const cardNumbers = (text: string): string => {
  let masked = ""
  let end = 0
  CANDIDATES.lastIndex = 0
  for (let found = CANDIDATES.exec(text); found; found = CANDIDATES.exec(text)) {
    const { 0: run, index, groups: { iban, id, fraction, escaped } = {} } = found
    // A card may begin in what only looked like an IBAN, and end after it.
    if (iban) CANDIDATES.lastIndex = index + (ibanLength(iban) || 2)
    if (iban || id || fraction || escaped) continue
    masked += text.slice(end, index) + maskedRun(run, text[index - 1] === "+")
    end = index + run.length
  }
  return masked + text.slice(end)
}
