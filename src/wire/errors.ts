import * as Predicate from "effect/Predicate"
import type * as Redacted from "effect/Redacted"
import type { Json, JsonObject } from "../contract/Json.js"
import { ModelError, type ModelErrorReason, toModelFailure } from "../contract/ModelError.js"
import type { ReportedUsage } from "../contract/Usage.js"
import { asCount, asObject, asObjects, asText } from "./fields.js"
import { openingWords, redact, withoutSecrets } from "./redact.js"
import { safeCause } from "./safeCause.js"
import { type HeaderReader, thrownAnswer } from "./thrownAnswer.js"
import * as WireExtensions from "./WireExtensions.js"

/** What is known about a call at the moment it fails. */
interface Circumstances {
  readonly secrets: ReadonlyArray<Redacted.Redacted>
  readonly headers?: HeaderReader | undefined
  readonly requestId?: string | undefined
  readonly usage?: ReportedUsage | undefined
}

/** An error as a server worded it, not yet classified. */
export class ServerFault {
  constructor(
    readonly error: Json | undefined,
    readonly status?: number
  ) {}
}

const passing: ReadonlySet<ModelErrorReason> = new Set([
  "rate_limit",
  "overloaded",
  "server",
  "network",
  "timeout",
  "truncated",
  "invalid_response"
])

export const modelError = (reason: ModelErrorReason, message: string): ModelError =>
  new ModelError({ reason, message, retryable: passing.has(reason) })

export const requestIdOf = (headers: HeaderReader | undefined): string | undefined =>
  headers?.get("x-request-id") ?? headers?.get("request-id") ?? undefined

const WAIT_IN_WORDS = /try again in (?:(\d{1,4})m(?!s))?([\d.]{1,12}) ?(ms|s|seconds?)\b/i

const retryAfterOf = (headers: HeaderReader | undefined, error: JsonObject): number | undefined => {
  const after = headers?.get("retry-after") ?? ""
  const googleDelay = asObjects(error.details).find((detail) => asText(detail.retryDelay))?.retryDelay
  // An error inside a stream has no headers of its own, so OpenAI and Groq give the wait in words.
  const [, minutes = 0, amount, unit] = WAIT_IN_WORDS.exec(asText(error.message) ?? "") ?? []
  const millis = [
    Number.parseFloat(headers?.get("retry-after-ms") ?? ""),
    /^-?[\d.]+$/.test(after) ? Number(after) * 1_000 : Date.parse(after) - Date.now(),
    Number.parseFloat(asText(googleDelay) ?? "") * 1_000,
    Number(minutes) * 60_000 + Number(amount) * (unit === "ms" ? 1 : 1_000)
  ].find(Number.isFinite)
  return millis === undefined ? undefined : Math.max(0, Math.ceil(millis))
}

/** Flattens every known shape of error body into one object, inner fields over outer ones. */
const flatten = (body: Json | undefined): JsonObject => {
  if (typeof body === "string") return { message: body }
  const outer = asObject(body) ?? asObjects(body)[0] ?? {}
  return { ...outer, ...(typeof outer.error === "string" ? { message: outer.error } : asObject(outer.error)) }
}

const messageOf = (error: JsonObject): string | undefined => {
  const said = error.message ?? error.detail
  const message = typeof said === "object" && said !== null ? JSON.stringify(said) : asText(said)
  // OpenRouter keeps the words of the provider behind it apart.
  const upstream = asText(asObject(error.metadata)?.raw)
  return upstream === undefined ? message : `${message ?? "Upstream error"}: ${upstream}`
}

const MAX_CLASSIFIED_LENGTH = 2_000

const badKey =
  /(?:incorrect|invalid|missing) (?:x-)?api[-_ ]?key|api key (?:is )?(?:not valid|invalid|expired)|valid api key/i
const noCredit =
  /credit balance is too low|insufficient (?:balance|credits)|reached your specified .{0,20}usage limits/i
const overflow = [
  /(?:prompt|input) (?:is )?too long|maximum (?:context|prompt|model) length/i,
  /(?:exceed(?:s|ed)?|(?:greater|longer) than) (?:the )?(?:\S+ ){0,2}context (?:window|size|length|limit)/i,
  /input token count.{0,40}exceeds|exceeded model token limit|reduce the length of the messages/i
]

const reasonByName: ReadonlyArray<readonly [RegExp, ModelErrorReason]> = [
  [/insufficient_quota|billing|(?:spend|usage)_limit_(?:reached|exceeded)|credit_balance/, "quota"],
  [/context_length_exceeded|exceed_context_size|too_many_prompt_tokens/, "context_length"],
  [/authentication|invalid_api_key|permission|unauthenticated/, "auth"],
  [/overloaded/, "overloaded"],
  [/rate_limit|resource_exhausted|too_many_requests/, "rate_limit"],
  [/content_filter|_policy|policy_violation/, "content_filter"]
]

const reasonByStatus: Readonly<Record<number, ModelErrorReason>> = {
  401: "auth",
  402: "quota",
  403: "auth",
  408: "timeout",
  409: "server",
  429: "rate_limit",
  503: "overloaded",
  504: "timeout",
  529: "overloaded"
}

/** For a body that came with no status, as parsed JSON does, and names no kind of error. */
const reasonByWords: ReadonlyArray<readonly [RegExp, ModelErrorReason]> = [
  [/unauthori[sz]ed|not authenticated/i, "auth"],
  [/rate.?limit|too many requests/i, "rate_limit"],
  [/overloaded/i, "overloaded"],
  [/not found|does not exist|\brequired\b/i, "invalid_request"]
]

const classify = (names: string, message: string, status: number | undefined): ModelErrorReason | undefined => {
  const named = reasonByName.find(([pattern]) => pattern.test(names))?.[1]
  if (named !== undefined) return named
  // A passing rate limit can be worded like a spent quota or a long prompt, so its words are not read.
  if (status !== 429) {
    if (overflow.some((phrase) => phrase.test(message))) return "context_length"
    if (badKey.test(message)) return "auth"
    if (noCredit.test(message)) return "quota"
  }
  if (status !== undefined) return reasonByStatus[status] ?? (status >= 500 ? "server" : "invalid_request")
  if (/timeout/.test(names)) return "timeout"
  if (/invalid|not_found|too_large|tool_use_failed/.test(names)) return "invalid_request"
  if (/server|internal|api_error/.test(names)) return "server"
  if (/image|unsupported|mismatch|too_small/.test(names)) return "invalid_request"
  return reasonByWords.find(([pattern]) => pattern.test(message))?.[1]
}

const asErrorStatus = (value: Json | undefined): number | undefined => {
  const status = asCount(typeof value === "string" ? Number(value) : value)
  return status !== undefined && status >= 300 && status < 600 ? status : undefined
}

const adviceOn = (said: string): string =>
  said.includes("/v1/chat/completions") && said.includes("/v1/responses")
    ? 'Set api: "responses", or use responsesAdapter. '
    : ""

const fromBody = (
  body: Json | undefined,
  httpStatus: number | undefined,
  known: Circumstances,
  otherwise: ModelErrorReason
): ModelError => {
  const error = flatten(body)
  const detailCode = asObject(error.details)?.error_code
  const clean = (value: Json | undefined) =>
    typeof value === "string" || typeof value === "number" ? redact(String(value), known.secrets) : undefined
  const info = {
    code: clean(detailCode ?? error.code),
    type: clean(error.type),
    failedGeneration: clean(error.failed_generation)
  }
  // An error inside a 200 may name the status that it would have had.
  const status = asErrorStatus(httpStatus) ?? asErrorStatus(error.status_code) ?? asErrorStatus(error.code)
  const said = messageOf(error) ?? ""
  const message = clean(adviceOn(said) + said) || `The server reported an error${status ? ` (status ${status})` : ""}`
  // The server's own words decide, since redaction may have taken some of them out.
  const names = [detailCode, error.code, error.type, error.status].map(asText).join(" ").toLowerCase()
  const reason = classify(names, said.slice(0, MAX_CLASSIFIED_LENGTH), status) ?? otherwise
  // A request that is larger than the whole allowance is refused after any wait.
  const neverFits = reason === "rate_limit" && /request too large/i.test(said)
  // The headers of a 200 were sent before anything went wrong.
  const verdict = asErrorStatus(httpStatus) && known.headers?.get("x-should-retry")
  // Groq refuses a call that its model got wrong with a 400, though another attempt may get it right.
  const couldPass = (passing.has(reason) && !neverFits) || error.code === "tool_use_failed"
  const quotedId = withoutSecrets(asText(error.request_id) ?? "", known.secrets)
  return new ModelError({
    reason,
    message: reason === "auth" && status !== 403 ? openingWords(message) : message,
    retryable: verdict === "true" || (verdict !== "false" && couldPass),
    retryAfterMillis: retryAfterOf(known.headers, error),
    requestId: known.requestId ?? requestIdOf(known.headers) ?? asText(quotedId),
    status,
    usage: known.usage,
    extensions: Object.values(info).some(Boolean) ? [WireExtensions.error.make(info)] : undefined
  })
}

/** An error and its causes. The SDKs' errors are all named "Error", so the class name is read too. */
const describe = (thrown: unknown, depth = 3): { readonly names: string; readonly message: string } => {
  if (!Predicate.isRecord(thrown)) return { names: "", message: String(thrown) }
  const cause = depth > 0 && thrown.cause !== undefined ? describe(thrown.cause, depth - 1) : undefined
  return {
    names: `${thrown.constructor?.name} ${thrown.name} ${thrown.code} ${cause?.names}`,
    message: [thrown.message, cause?.message].filter(Boolean).join(": ") || "The model call failed"
  }
}

/** Timeouts do not say whose they are. The SDKs drop the cause of theirs, so it may be either of two. */
const limitByName: ReadonlyArray<readonly [RegExp, string]> = [
  [/HEADERS_TIMEOUT/, " (the headersTimeout of Node's fetch, 300 s by default)"],
  [/BODY_TIMEOUT/, " (the bodyTimeout of Node's fetch, 300 s by default)"],
  [/APIConnectionTimeout/, " (the client's timeout, or in Node's fetch 10 s to connect or a headersTimeout of 300 s)"]
]

const fromException = (thrown: unknown): ModelError => {
  const { names, message } = describe(thrown)
  if (/timeout|timedout/i.test(names)) {
    return modelError("timeout", message + (limitByName.find(([pattern]) => pattern.test(names))?.[1] ?? ""))
  }
  // JSON.parse quotes the text that it choked on, which could be anything.
  if (/SyntaxError/.test(names)) return modelError("invalid_response", "The response is not valid JSON")
  const lost =
    /Connection|Socket|ECONN|EPIPE|ENOTFOUND|EAI_AGAIN|UNREACH|UND_ERR|PREMATURE/.test(names) ||
    /fetch failed|failed to fetch|terminated|network|socket|connection/i.test(message)
  return modelError(lost ? "network" : "unknown", message)
}

const fromThrown = (thrown: unknown, known: Circumstances): ModelError => {
  if (thrown instanceof ModelError) return thrown
  if (thrown instanceof ServerFault) return fromBody(thrown.error, thrown.status, known, "server")
  const answer = thrownAnswer(thrown)
  if (answer === undefined) return fromException(thrown)
  // An object with only a message may be the host's own failure, which is no reason to try again.
  const otherwise = Predicate.hasProperty(thrown, "error") || asObject(answer.body)?.error ? "server" : "unknown"
  const error = fromBody(answer.body, answer.status, { ...known, headers: answer.headers ?? known.headers }, otherwise)
  return error.reason === "unknown" ? fromException(thrown) : error
}

/** Whatever a call threw, as a `ModelError` that holds no key. */
export const classifyFailure = (thrown: unknown, known: Circumstances): ModelError => {
  const { _tag, ...error } = toModelFailure(fromThrown(thrown, known))
  const mask = (text: string): string =>
    error.reason === "auth" ? openingWords(redact(text, known.secrets)) : redact(text, known.secrets)
  const cause = safeCause(thrown instanceof ModelError ? thrown.cause : thrown, mask)
  const safe = new ModelError({
    ...error,
    ...(cause && { cause }),
    message: redact(error.message, known.secrets),
    requestId: error.requestId ?? known.requestId,
    usage: error.usage ?? known.usage
  })
  if (thrown instanceof ModelError && thrown.stack)
    safe.stack = thrown.stack.replace(thrown.message, () => safe.message)
  return safe
}
