import type { Json } from "../contract/Json.js"

/** A double keeps any number of up to 15 digits. Text with no longer one, and no exponent, needs no closer look. */
const MAY_BE_ROUNDED = /\d[\d.]{15}|\d[eE][+-]?\d/

/** The index after the string that opens at `start`. */
const stringEnd = (json: string, start: number): number => {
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

/** Whether parsing this JSON text would change one of its numbers. */
export const losesDigits = (json: string): boolean => {
  if (!MAY_BE_ROUNDED.test(json)) return false
  const token = /"|\d[\d.eE+-]*/g
  for (let found = token.exec(json); found !== null; found = token.exec(json)) {
    if (found[0] === '"') token.lastIndex = stringEnd(json, found.index)
    else if (!isKept(found[0])) return true
  }
  return false
}

const OBJECT_ARGUMENTS = /"(?:input|arguments)"\s*:\s*\{/

/**
 * A response's JSON text, in which arguments that came as an object with a long number also keep their own text:
 * `arguments` becomes a string, as it usually is, and `input` gets the `partial_json` that a stream would give it.
 */
export const keepingArgumentText = (json: string): string => {
  if (!OBJECT_ARGUMENTS.test(json) || !MAY_BE_ROUNDED.test(json)) return json
  const opening = new RegExp(OBJECT_ARGUMENTS, "y")
  let kept = ""
  let copied = 0
  for (let at = json.indexOf('"'); at >= 0; at = json.indexOf('"', at)) {
    opening.lastIndex = at
    if (!opening.test(json)) {
      at = stringEnd(json, at)
      continue
    }
    const isInput = json[at + 1] === "i"
    const start = opening.lastIndex - 1
    at = start + 1
    for (let depth = 1; depth > 0 && at < json.length; at = json[at] === '"' ? stringEnd(json, at) : at + 1) {
      if (json[at] === "{") depth++
      else if (json[at] === "}") depth--
    }
    const text = json.slice(start, at)
    if (!MAY_BE_ROUNDED.test(text)) continue
    kept += `${json.slice(copied, start)}${isInput ? `${text},"partial_json":` : ""}${JSON.stringify(text)}`
    copied = at
  }
  return kept + json.slice(copied)
}

const LOST = "<a number whose digits were lost>"

/**
 * The text of arguments that an SDK has already parsed. An integer from 2^53 up may have been rounded by then, so the
 * text is left invalid there: the call is refused, and the model is not shown wrong digits to copy.
 */
export const parsedArgumentsText = (parsed: Json): string =>
  JSON.stringify(parsed, (_, value) =>
    typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER ? LOST : value
  ).replaceAll(`"${LOST}"`, LOST)
