/** A double keeps any number of up to 15 digits. Text with no longer one, and no exponent, needs no closer look. */
export const MAY_BE_ROUNDED = /\d[\d.]{15}|\d[eE][+-]?\d/

/** The index after the string that opens at `start`. */
export const stringEnd = (json: string, start: number): number => {
  let at = start + 1
  while (at < json.length && json[at] !== '"') at += json[at] === "\\" ? 2 : 1
  return at + 1
}

/** A number's significant digits and their place, which are the same however it is written. */
const decimalOf = (literal: string): string => {
  const [, whole = "", fraction = "", exponent = "0"] = /^(\d*)\.?(\d*)(?:e(.+))?/i.exec(literal) ?? []
  const digits = whole + fraction
  const start = digits.search(/[1-9]/)
  if (start < 0) return "0"
  let end = digits.length
  while (digits[end - 1] === "0") end--
  return `${digits.slice(start, end)}e${whole.length - start + Number(exponent)}`
}

/** It must be written back as it came, and digits that spell out an integer must also be that integer. */
const isKept = (literal: string): boolean => {
  const value = Number(literal)
  if (!Number.isFinite(value) || decimalOf(String(value)) !== decimalOf(literal)) return false
  const integer = /^(\d+)(?:\.0+)?$/.exec(literal)?.[1]
  return integer === undefined || BigInt(value) === BigInt(integer)
}

/** The first number in this JSON text that parsing would change. */
export const roundedIn = (json: string): string | undefined => {
  if (!MAY_BE_ROUNDED.test(json)) return undefined
  const token = /"|\d[\d.eE+-]*/g
  for (let found = token.exec(json); found !== null; found = token.exec(json)) {
    if (found[0] === '"') token.lastIndex = stringEnd(json, found.index)
    else if (!isKept(found[0])) return found[0]
  }
  return undefined
}
