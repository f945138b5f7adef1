import * as Effect from "effect/Effect"
import { type AssistantMessage, isCutOff, type OutputPart, type ToolResultPart, textOf } from "../contract/Message.js"
import { approved } from "../contract/ModelAdapter.js"
import { ModelError } from "../contract/ModelError.js"
import type { ToolResult } from "../contract/Tool.js"
import type { Ending, Link } from "../provider/make.js"
import type { Input } from "../provider/Provider.js"
import { nativeState } from "../wire/history.js"
import { echo } from "../wire/WireExtensions.js"
import { type Answered, attempt, attemptOnce, type Conversation } from "./attempt.js"
import { History } from "./History.js"
import { type Model, only, type Single, singles } from "./Model.js"
import { emptyEndingError } from "./readAnswer.js"
import { SharedWaits } from "./SharedWaits.js"

/** In a row, so that a turn which never ends does not use up the whole budget. */
const MAX_PAUSES = 8

const suspended: Ending = { status: "suspended" }

const unreachable: ToolResult = { status: "failed", reason: "Not run: the provider that hosts it is no longer in use" }
const unsent: ToolResult = { status: "failed", reason: "Not run: the run stopped before the approval was sent" }

/** How a run fails on a response that was cut off. */
export const cutOffError = ({
  finishReason,
  content
}: Pick<AssistantMessage, "finishReason" | "content">): ModelError => {
  if (finishReason === "length") {
    return new ModelError({ reason: "length", message: "The response was cut off by a token limit", retryable: false })
  }
  if (finishReason === "content-filter") {
    return new ModelError({
      reason: "content_filter",
      message: "A content filter ended the response",
      retryable: false
    })
  }
  const refusal = content.find((part) => part.type === "refusal")?.text
  return new ModelError({ reason: "refusal", message: refusal || "The model refused to answer", retryable: false })
}

const pausedTooOften = (): ModelError =>
  new ModelError({
    reason: "invalid_response",
    message: `The model paused its turn more than ${MAX_PAUSES} times in a row`,
    retryable: false
  })

/** The text that ends a response. Remarks before a hosted call, or marked as commentary, are not part of its JSON. */
const finalText = (content: ReadonlyArray<OutputPart>): ReadonlyArray<OutputPart> => {
  const isAnswer = (part: OutputPart) => part.type === "text" && nativeState(echo, part)?.phase !== "commentary"
  const upToLast = content.slice(0, content.findLastIndex(isAnswer) + 1)
  return upToLast.length === 0 ? content : upToLast.slice(upToLast.findLastIndex((part) => !isAnswer(part)) + 1)
}

const report = (link: Link, ids: ReadonlyArray<string>, result: ToolResult): Effect.Effect<void> =>
  Effect.forEach(ids, (id) => link.emit({ kind: "tool.reported", data: { id, result } }), { discard: true })

const record = <R>({ step, by, answer }: Answered<R>, { link, history }: Conversation<R>): Effect.Effect<void> => {
  const { extensions } = answer
  if (answer.type === "deferred") {
    return link.emit({ kind: "model.deferred", data: { step, reference: answer.reference }, extensions })
  }
  const { output, finishReason, usage, model } = answer
  history.add({ role: "assistant", content: output, origin: by.profile.provider, finishReason, extensions })
  return link.emit({ kind: "model.completed", data: { step, output, finishReason, usage, model }, extensions })
}

/**
 * The tool loop. What it does next depends only on the last message, so starting, resuming and recovering from a
 * crash are the same thing.
 */
export const loop = Effect.fnUntraced(function* <R>(
  model: Model<R>,
  input: Input,
  link: Link,
  waits: SharedWaits<R> = new SharedWaits()
): Effect.fn.Return<Ending, ModelError, R> {
  const history = new History(input.instructions, input.transcript)
  const conversation = { input, link, history, waits }
  let author: Single<R> | undefined

  while (true) {
    const { last } = history
    const granted: Array<string> = []
    let next = model

    if (last?.role === "assistant") {
      if (isCutOff(last.finishReason ?? "stop")) return yield* cutOffError(last)
      const calls = last.content.filter((part) => part.type === "tool-call")
      if (calls.length > 0) {
        const answer = yield* link.proposeTools(calls.map(({ type: _, ...call }) => call))
        if (answer._tag === "Suspend") return suspended
        author ??= singles(model).find(({ profile }) => profile.provider === last.origin)
        const content = calls.map(({ id, name }, index): ToolResultPart => {
          const result = answer.results[index] ?? unreachable
          if (result.status !== "granted") return { type: "tool-result", id, name, result }
          granted.push(id)
          return { type: "tool-result", id, name, result: author ? approved : unreachable }
        })
        history.add({ role: "tool", content })
        if (author === undefined) yield* report(link, granted.splice(0), unreachable)
      } else if (last.finishReason === "pause") {
        if (history.trailingResponses > MAX_PAUSES) return yield* pausedTooOften()
        // Only the provider that paused a turn can go on with it.
        next = only(model, last.origin) ?? model
      } else {
        // A deferred answer reaches the transcript without passing `readAnswer`.
        const error = emptyEndingError({ output: last.content, ...last })
        if (error) return yield* error
        return { status: "completed", output: textOf(input.outputSchema ? finalText(last.content) : last.content) }
      }
    }

    // A request that carries an approval may run the call even if it fails, so it is sent once.
    const outcome = yield* author !== undefined && granted.length > 0
      ? attemptOnce(author, conversation)
      : attempt(next, conversation)
    if (granted.length > 0) yield* report(link, granted, outcome._tag === "Suspend" ? unsent : approved)
    if (outcome._tag === "Suspend") return suspended
    yield* record(outcome, conversation)
    if (outcome.answer.type === "deferred") return suspended
    author = outcome.by
  }
})
