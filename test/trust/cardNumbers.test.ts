import * as fc from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import { cardNumbers } from "../../src/trust/cardNumbers.js"

const withCheckDigit = (digits: string): string => {
  const doubled = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9]
  const sum = [...digits].reverse().reduce((all, digit, n) => all + (n % 2 ? +digit : (doubled[+digit] ?? 0)), 0)
  return digits + ((10 - (sum % 10)) % 10)
}

const networks: Array<[prefix: string, groups: Array<number>]> = [
  ["4", [4, 4, 4, 4]],
  ["4", [4, 3, 3, 3]],
  ["4", [4, 4, 4, 4, 3]],
  ["55", [4, 4, 4, 4]],
  ["2221", [4, 4, 4, 4]],
  ["37", [4, 6, 5]],
  ["34", [4, 4, 4, 3]],
  ["36", [4, 6, 4]],
  ["3530", [4, 4, 4, 4]],
  ["6011", [4, 4, 4, 4]],
  ["62", [4, 4, 4, 4, 3]]
]

const cards = fc
  .tuple(
    fc.constantFrom(...networks),
    fc.stringMatching(/^\d{19}$/),
    fc.constantFrom("", " ", "-", " - ", "  ", "\u00a0", "\u2011", "\u2013", "\r\n")
  )
  .map(([[prefix, groups], random, separator]) => {
    const digits = [...withCheckDigit((prefix + random).slice(0, groups.reduce((a, b) => a + b) - 1))]
    return groups.map((length) => digits.splice(0, length).join("")).join(separator)
  })

describe("Redact.cardNumbers", () => {
  it("removes a card of any network, however it is grouped and whatever stands beside it", () => {
    const before = fc.constantFrom("", "card ", "card:", "pan=", "visa", "qty 2 ", '"', "\\n", "No.", "2024-05-20 ")
    const after = fc.constantFrom("", ".", " 12/27", " 12 27 123", " 123", "exp", '"}', ", thanks")
    fc.assert(
      fc.property(before, cards, after, (start, card, end) => {
        const redacted = cardNumbers(start + card + end)
        expect(redacted).toContain("[card number]")
        expect(redacted.replace(/\D/g, "").length).toBeLessThanOrEqual((start + end).replace(/\D/g, "").length)
        expect(cardNumbers(redacted)).toBe(redacted)
      }),
      { seed: 19, numRuns: 1_000 }
    )
  })

  it.each([
    ["pay 4111111111111111, please", "pay [card number], please"],
    ["4111 1111 1111 1111 12/27", "[card number] 12/27"],
    ["4111111111111111 5555555555554444", "[card number] [card number]"],
    ["4111.1111.1111.1111", "[card number]"],
    ["41111111 11111111", "[card number]"],
    ["４１１１ １１１１ １１１１ １１１１", "[card number]"],
    ["٤١١١ ١١١١ ١١١١ ١١١١", "[card number]"],
    ["4111    1111    1111    1111", "[card number]"],
    ["4111/1111/1111/1111 3782.822463.10005", "[card number] [card number]"],
    ["4111_1111_1111_1111.pdf", "[card number].pdf"],
    ["?q=card%204111%201111%201111%201111%2012", "?q=card%20[card number]%2012"],
    ["?q=card+4111+1111+1111+1111", "?q=card+[card number]"],
    [String.raw`"4111\u00a01111\u20131111&nbsp;1111"`, '"[card number]"'],
    ["UA12 AMEX 3782 822463 10005", "UA12 AMEX [card number]"],
    ["ES91 2100 0418 4502 0005 1332 4111 1111 1111 1111", "ES91 2100 0418 4502 0005 1332 [card number]"],
    ["XX12 4111 1111 1111 1111", "XX12 [card number]"]
  ])("reads %s as %s", (text, redacted) => expect(cardNumbers(text)).toBe(redacted))

  it.each([
    ["a wrong check digit", "order 4111111111111112"],
    ["no network's prefix", `order ${withCheckDigit("100020003000400")}`],
    ["a marketplace's order", `order ${withCheckDigit("4021234567123456").replace(/(...)(.{7})/, "$1-$2-")}`],
    ["one that starts as a card may", `order ${withCheckDigit("5031234567123456").replace(/(...)(.{7})/, "$1-$2-")}`],
    ["a mobile number", `call +${withCheckDigit("491511234567").replace(/(..)(...)/, "$1 $2 ")}`],
    ["an IBAN before a currency", "AT70 4111 1111 1111 1111 EUR"],
    ["a longer number", "tracking 94111111111111111000"],
    ["a time", `at ${withCheckDigit("173547000000")}`],
    ["a fraction", "score 0.4111111111111111"],
    ["a UUID", "41111111-1111-1111-a111-111111111111"],
    ["a hash", "ab4111111111111111cdef0123456789ab"],
    ["an IBAN", "DE95 4111 1111 1111 1111 00"],
    ["telephone numbers", "+49 30 1234 5678 or 415-555-0134"]
  ])("leaves alone %s", (_, text) => expect(cardNumbers(text)).toBe(text))
})
