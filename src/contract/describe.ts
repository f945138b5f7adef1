import * as ConfigError from "effect/ConfigError"
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"

const MAX_MESSAGE_LENGTH = 2_000

export const clip = (text: string, length: number = MAX_MESSAGE_LENGTH): string => {
  if (text.length <= length) return text
  const kept = text.slice(0, length).replace(/[\ud800-\udbff]$/, "")
  return `${kept}… [${text.length - kept.length} more characters]`
}

/** The first few faults that a Schema found, each with its path. */
export const describeParseError = (error: ParseResult.ParseError): string => {
  try {
    return ParseResult.ArrayFormatter.formatErrorSync(error)
      .slice(0, 5)
      .map(({ path, message }) => clip(path.length === 0 ? message : `${path.join(".")}: ${message}`, 400))
      .join("; ")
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
  return name ? `${name}: ${error.message}` : error.message
}

/** Anything that user code may throw or fail with, as one bounded line. */
export const describeError = (error: unknown): string => {
  if (typeof error === "string") return clip(error)
  if (ParseResult.isParseError(error)) return describeParseError(error)
  if (ConfigError.isConfigError(error)) return clip(describeSetting(error))
  if (Predicate.isTagged(error, "UnknownException") && Predicate.hasProperty(error, "error")) {
    return describeError(error.error)
  }
  if (Predicate.hasProperty(error, "message") && typeof error.message === "string" && error.message !== "") {
    return clip(error.message)
  }
  if (Predicate.hasProperty(error, "_tag") && typeof error._tag === "string") return clip(error._tag)
  const codes = ["status", "code"].flatMap((field) => {
    const value = Predicate.hasProperty(error, field) ? error[field] : undefined
    return typeof value === "string" || typeof value === "number" ? [`${field} ${value}`] : []
  })
  return clip(codes.join(", ")) || (error instanceof Error ? error.name : "an error with no message")
}

/** A tool's or a rule's failure, as the model and the journal get it. */
export const describeToolError = (error: unknown): string => describeError(error)
