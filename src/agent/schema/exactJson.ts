import * as Either from "effect/Either"
import { clip, describeError } from "../../contract/describe.js"
import { roundedIn } from "../../contract/exactNumbers.js"
import { isJson, type Json } from "../../contract/Json.js"

/** A quantity such as 6.02214076e23 has few digits. An id that was rounded keeps about sixteen. */
const MAX_DIGITS_OF_QUANTITY = 10

export const isLarge = (value: number): boolean => Math.abs(value) > Number.MAX_SAFE_INTEGER

const significantDigits = (literal: string): string =>
  /[1-9](?:\d*[1-9])?/.exec(literal.replace(/e.*|\./gi, ""))?.[0] ?? ""

export const TOO_LARGE = "too large to be held exactly as a number. Send it as a string, if the schema allows one"

/** JSON text as a value. It fails with `rounded` where a number in it would not be the one that was written. */
export const parseExactly = (
  text: string
): Either.Either<Json, { readonly fault: string; readonly rounded?: true }> => {
  let parsed: unknown
  try {
    parsed = JSON.parse(text)
  } catch (error) {
    return Either.left({ fault: `it is not JSON (${describeError(error)})` })
  }
  const rounded = roundedIn(text)
  if (rounded) return Either.left({ fault: `${clip(rounded, 80)} is ${TOO_LARGE}`, rounded: true })
  return isJson(parsed) ? Either.right(parsed) : Either.left({ fault: "it is nested too deeply" })
}

const pathToRounded = (value: Json | undefined): Array<string> | undefined => {
  if (typeof value === "number")
    return isLarge(value) && significantDigits(String(value)).length > MAX_DIGITS_OF_QUANTITY ? [] : undefined
  if (typeof value !== "object" || value === null) return undefined
  for (const [key, member] of Object.entries(value)) {
    const path = pathToRounded(member)
    if (path) return [key, ...path]
  }
  return undefined
}

/** For JSON that someone else has parsed, so that the digits as they were written are gone. */
export const roundingIn = (value: Json): string | undefined => {
  const path = pathToRounded(value)
  return path && `${clip(path.join("."), 200) || "it"} is ${TOO_LARGE}`
}
