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

const DIGITS = /[\d０-９]+/g
const SEPARATOR = String.raw`(?:[\s\p{Pd}\p{Cf}\u2212]|\\[nrt]){1,3}`

/** Digits that belong to something else are matched too, so that they are passed over whole. */
const CANDIDATES = new RegExp(
  [
    String.raw`(?<iban>\b[A-Z]{2}\d\d(?:[A-Z\d]{11,30}|(?: [A-Z\d]{4}){2,7}(?: [A-Z\d]{1,3})?)\b)`,
    String.raw`(?<id>\b[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}\b|\b(?=\d{0,31}[a-fA-F])[\da-fA-F]{32,128}\b)`,
    String.raw`\d{4}(?:\.\d{4}){3}(?!\d)`,
    String.raw`(?<fraction>(?<=\d\.)\d{5,})`,
    String.raw`[\d０-９]+(?:${SEPARATOR}[\d０-９]+)*`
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
  const digits = groups.join("").normalize("NFKC")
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

const maskedRun = (run: string): string => {
  if (run.length < 13) return run
  const groups = Array.from(run.matchAll(DIGITS))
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
export const cardNumbers = (text: string): string =>
  text.replace(CANDIDATES, (found, iban?: string, id?: string, fraction?: string) => {
    if (iban) return isIban(iban) ? iban : iban.slice(0, 2) + cardNumbers(iban.slice(2))
    return id ?? fraction ?? maskedRun(found)
  })
