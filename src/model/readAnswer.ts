import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { type FinishReason, textOf } from "../contract/Message.js"
import { DeferredOutcome, ModelCandidate, normalised } from "../contract/ModelCandidate.js"
import { ModelError } from "../contract/ModelError.js"
import { nativeState } from "../wire/history.js"
import * as WireExtensions from "../wire/WireExtensions.js"

/** A candidate that is fit to record. */
export interface Reply extends ModelCandidate {
  readonly type: "reply"
  readonly finishReason: FinishReason
}

const MAX_INPUT_DEPTH = 64

const deeperThan = (value: unknown, depth: number): boolean =>
  typeof value === "object" &&
  value !== null &&
  (depth === 0 || Object.values(value).some((item) => deeperThan(item, depth - 1)))

// The model made the mistake, so it gets an error result rather than a failed run.
const withoutDeepInput = (part: unknown): unknown =>
  Predicate.hasProperty(part, "input") && deeperThan(part.input, MAX_INPUT_DEPTH)
    ? { ...part, input: null, rawInput: `(arguments nested more than ${MAX_INPUT_DEPTH} deep)` }
    : part

const notACandidate = (cause: string): ModelError =>
  new ModelError({
    reason: "invalid_response",
    message: `The adapter's answer is not a candidate: ${cause}`,
    retryable: false
  })

const invalidResponse = (error: ParseResult.ParseError): ModelError => {
  const [issue] = ParseResult.ArrayFormatter.formatErrorSync(error)
  // The rest of the issue's text quotes the value, which may hold anything.
  const cause = issue?.message.split(", actual ")[0]?.slice(0, 200)
  return notACandidate(`${issue?.path.join(".")}: ${cause}`)
}

/** A response that ended for an unknown reason, with no text and no call, is a failure under another name. */
export const emptyEndingError = (response: ModelCandidate): ModelError | undefined => {
  const { finishReason, output, usage, extensions } = response
  if (finishReason !== "other" || textOf(output).trim() !== "") return undefined
  if (output.some((part) => part.type === "tool-call")) return undefined
  const { stopReason = "none given", requestId } = nativeState(WireExtensions.response, response) ?? {}
  const message = `The response holds no answer, and its finish reason does not say why: ${stopReason.slice(0, 200)}`
  return new ModelError({ reason: "invalid_response", message, retryable: true, requestId, usage, extensions })
}

const decodeCandidate = Schema.decodeUnknownEither(ModelCandidate)
const decodeDeferred = Schema.decodeUnknownEither(DeferredOutcome)

/** Checks what an adapter returned. */
export const readAnswer = (answer: unknown, step: number): Either.Either<Reply | DeferredOutcome, ModelError> => {
  if (typeof answer === "string") {
    return Either.right({ type: "reply", output: [{ type: "text", text: answer }], finishReason: "stop" })
  }
  if (!Predicate.isRecord(answer)) {
    const kind = answer === null ? "null" : Array.isArray(answer) ? "an array" : typeof answer
    return Either.left(notACandidate(`expected a string or an object with an output list, but got ${kind}`))
  }
  if (answer.type === "deferred") return Either.mapLeft(decodeDeferred(answer), invalidResponse)
  const shallow = Array.isArray(answer.output) ? { ...answer, output: answer.output.map(withoutDeepInput) } : answer
  return Either.flatMap(Either.mapLeft(decodeCandidate(shallow), invalidResponse), (candidate) => {
    const reply: Reply = { type: "reply", ...normalised(candidate, step) }
    const error = emptyEndingError(reply)
    return error ? Either.left(error) : Either.right(reply)
  })
}
