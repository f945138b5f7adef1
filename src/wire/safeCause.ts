import * as Predicate from "effect/Predicate"

const MAX_DEPTH = 4

type Mask = (text: string) => string

const isHarmless = (value: unknown, mask: Mask): boolean =>
  typeof value === "string" ? mask(value) === value : !Predicate.isObject(value)

const framesOf = ({ stack, message }: Error): ReadonlyArray<string> =>
  String(stack)
    .replace(message, "")
    .split("\n")
    .filter((line) => line.startsWith("    at "))

/**
 * An exception that is fit for a log. One that holds only harmless values is kept as it is. Any other, such as a
 * client's error with its request, becomes a copy with its name, masked message, stack and causes.
 */
export const safeCause = (thrown: unknown, mask: Mask, depth: number = MAX_DEPTH): Error | undefined => {
  if (!(thrown instanceof Error) || depth === 0) return undefined
  const cause = safeCause(thrown.cause, mask, depth - 1)
  // JSON.parse quotes the text that it choked on, which could be anything.
  const message = thrown instanceof SyntaxError ? "The text is not valid" : mask(String(thrown.message))
  const fields = Object.entries(Object.getOwnPropertyDescriptors(thrown)).filter(
    ([name]) => !/^(stack|cause)$/.test(name)
  )
  if (
    message === thrown.message &&
    cause === thrown.cause &&
    fields.every(([, { value }]) => isHarmless(value, mask))
  ) {
    return thrown
  }
  // The SDKs' errors are all named "Error".
  const name = thrown.name === "Error" ? thrown.constructor.name : thrown.name
  const stack = [`${name}: ${message}`, ...framesOf(thrown)].join("\n")
  return Object.assign(new Error(message, cause && { cause }), { name, stack })
}
