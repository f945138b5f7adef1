import * as Cause from "effect/Cause"
import * as ConfigError from "effect/ConfigError"
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as Runtime from "effect/Runtime"
import { MASK, maskCredentials, namesCredential } from "./credentials.js"
import { plainFields } from "./errorFields.js"

const MAX_MESSAGE_LENGTH = 2_000

/** Vendors refuse a request that holds half of a surrogate pair, and a quoted error may have cut one itself. */
const wellFormed = (text: string): string => text.replace(/\p{Cs}/gu, "\ufffd")

export const clip = (text: string, length: number = MAX_MESSAGE_LENGTH): string => {
  if (text.length <= length) return wellFormed(text)
  const kept = text.slice(0, length).replace(/[\ud800-\udbff]$/, "")
  return `${wellFormed(kept)}… [${text.length - kept.length} more characters]`
}

/** The mask comes first, since a cut could leave a part of a secret that it would not know. */
const safe = (text: string): string => clip(maskCredentials(text))

/** A union fails once for each member. As one fault, it names all that is allowed. */
const faultsIn = (error: ParseResult.ParseError): Array<string> => {
  const faults = new Map<string, { readonly at: string; readonly expected: Set<string>; readonly rest: string }>()
  for (const { path, message } of ParseResult.ArrayFormatter.formatErrorSync(error)) {
    const at = path.length === 0 ? "" : `${path.join(".")}: `
    const [, expected, actual = message] = /^Expected (.*?)(, actual .*)$/s.exec(message) ?? []
    const quotesSecret = expected !== undefined && namesCredential(String(path.at(-1)))
    const rest = quotesSecret ? `, actual ${MASK}` : maskCredentials(actual)
    const fault = faults.get(at + rest) ?? { at, expected: new Set(), rest }
    if (expected !== undefined) fault.expected.add(expected)
    faults.set(at + rest, fault)
  }
  return Array.from(faults.values(), ({ at, expected, rest }) =>
    expected.size === 0 ? at + rest : `${at}Expected ${[...expected].join(" or ")}${rest}`
  )
}

/** The first few faults that a Schema found, each with its path. */
export const describeParseError = (error: ParseResult.ParseError): string => {
  try {
    const faults = faultsIn(error).slice(0, 5)
    return faults.map((fault) => clip(fault, Math.floor(MAX_MESSAGE_LENGTH / faults.length))).join("; ")
  } catch {
    // The formatter prints the value, and overflows the stack on one that is nested very deep.
    return "a value is nested too deeply"
  }
}

const describeSetting = (error: ConfigError.ConfigError): string => {
  if (ConfigError.isAnd(error) || ConfigError.isOr(error)) {
    const faults = new Set([error.left, error.right].map(describeSetting))
    return [...faults].join(ConfigError.isAnd(error) ? ", and " : ", or ")
  }
  const name = error.path.join("_")
  // Effect hides the whole message about a secret, and says of any other missing setting only that it is expected.
  const isHidden = error.message === "<redacted>"
  if (ConfigError.isMissingData(error) && (isHidden || /^Expected .* to exist in /.test(error.message))) {
    return `${name} is not set`
  }
  if (isHidden) return `${name} is not valid`
  return name ? `${name}: ${safe(error.message)}` : safe(error.message)
}

const isUnknownException = (error: unknown): error is { readonly error: unknown } =>
  Predicate.isTagged(error, "UnknownException") && Predicate.hasProperty(error, "error")

const textIn = (error: unknown, field: string): string =>
  Predicate.hasProperty(error, field) && typeof error[field] === "string" ? error[field] : ""

/** Anything that user code may throw or fail with, as one bounded line with no credentials. */
export const describeError = (error: unknown): string => {
  if (typeof error === "string") return safe(error)
  if (ParseResult.isParseError(error)) return describeParseError(error)
  if (ConfigError.isConfigError(error)) return clip(describeSetting(error))
  if (isUnknownException(error)) return describeError(error.error)
  const name = textIn(error, "message") || textIn(error, "_tag")
  if (name) return safe(name)
  const codes = ["status", "code"].flatMap((field) => {
    const value = Predicate.hasProperty(error, field) ? error[field] : undefined
    return typeof value === "string" || typeof value === "number" ? [`${field} ${value}`] : []
  })
  return safe(codes.join(", ")) || (error instanceof Error ? error.name : "an error with no message")
}

/** A tool's or a rule's failure, as the model and the journal get it: with a tagged error's data. */
export const describeToolError = (error: unknown): string => {
  if (isUnknownException(error)) return describeToolError(error.error)
  // As thrown by `Effect.runPromise` inside an async tool.
  if (Runtime.isFiberFailure(error)) return describeToolError(Cause.squash(error[Runtime.FiberFailureCauseId]))
  const text = describeError(error)
  const tag = textIn(error, "_tag")
  if (!tag || ParseResult.isParseError(error) || ConfigError.isConfigError(error)) return text
  const message = textIn(error, "message")
  const data = Object.entries(error as object).filter(
    ([field, value]) => field !== "_tag" && field !== "message" && value !== message && value !== tag
  )
  const fields = JSON.stringify(plainFields(Object.fromEntries(data)))
  return fields === "{}" ? text : `${message ? `${clip(tag)}: ` : ""}${text} ${clip(fields)}`
}
