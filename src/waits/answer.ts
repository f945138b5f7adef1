import * as Either from "effect/Either"
import { compileJsonSchema } from "../agent/jsonSchema.js"
import type { DataOf } from "../contract/AgentEvent.js"
import type { QuestionAnswer } from "../contract/Commands.js"
import { RunNotFound } from "../contract/errors.js"
import { canonicalJson, isJson, type Json, type JsonObject } from "../contract/Json.js"
import { expiryOf } from "../lifecycle/pending.js"
import { type Call, isFinal, type Wait } from "../lifecycle/State.js"
import {
  type Answer,
  entryOf,
  invalid,
  nothing,
  notPending,
  type Refusal,
  refuse,
  refused,
  type View,
  wrongAnswer
} from "../plan/answers.js"
import { takesAnswer } from "./fold.js"
import { hashOf, withoutToken } from "./token.js"

const isRepeat = ({ events }: View, callId: string | undefined, output: Json): boolean =>
  events.some(
    ({ kind, data }) =>
      kind === "wait.answered" && data.callId === callId && canonicalJson(data.output) === canonicalJson(output)
  )

const openedBy = (
  { events }: View,
  matches: (opened: DataOf<"wait.opened">) => boolean
): DataOf<"wait.opened"> | undefined =>
  events.flatMap(({ kind, data }) => (kind === "wait.opened" && matches(data) ? data : []))[0]

const record = ({ limits }: View, data: DataOf<"wait.answered">): Answer<Refusal> =>
  isJson(data.output, limits.maxJsonDepth) &&
  Buffer.byteLength(JSON.stringify(data.output)) <= limits.maxToolResultBytes
    ? { drafts: [{ kind: "wait.answered", data }] }
    : invalid(
        `The answer is larger than ${limits.maxToolResultBytes} bytes, or nested more than ${limits.maxJsonDepth} deep`
      )

export const answerQuestion = (view: View, request: typeof QuestionAnswer.Type): Answer<Refusal> => {
  const { pendingId, actorId, roles, output, messageId } = request
  const attempt = { pendingId, actorId, roles, answer: "answer" } as const
  const asked = openedBy(view, (opened) => opened.pendingId === pendingId && opened.kind === "question")
  if (asked && actorId !== view.state.started.request.actorId)
    return refuse(view, attempt, "not_requester", "Only the requester can answer a question")
  const entry = entryOf(view, pendingId)
  // An answer that was not taken may well be given again, as after a guard that failed. A chat message counts once.
  const isResent =
    messageId !== undefined &&
    view.events.some(({ kind, data }) => kind === "wait.answered" && data.messageId === messageId)
  if ((entry === undefined || isResent) && isRepeat(view, asked?.callId, output)) return nothing
  if (entry === undefined) return notPending(view, attempt)
  if (entry.kind !== "question") return wrongAnswer(entry)
  if (expiryOf(entry) <= view.now) return refuse(view, attempt, "expired", `The question expired at ${entry.expiresAt}`)
  return record(view, { callId: entry.callId, tool: entry.tool, pendingId, output, actorId, messageId })
}

/** The same for every wrong token, whether or not its run exists. */
export const unknownCallback = (): RunNotFound => new RunNotFound({ message: "There is no such callback" })

const isPast = ({ now }: View, { expiresAt }: Wait): boolean => expiresAt !== undefined && Date.parse(expiresAt) <= now

const MAX_BEHIND = 8

const seemsToFit = (schema: JsonObject, output: Json): boolean =>
  Either.getOrElse(
    Either.try(() => compileJsonSchema(schema)(output) === undefined),
    () => true
  )

const tooLate = (): Answer<Refusal> => refused("already_decided", "This callback has been answered")

/** Whether an answer, on record or not, comes after one that was taken or that seems to fit. */
const isOvertaken = ({ events }: View, callId: string, call: Call | undefined, output: Json): boolean => {
  const answers = events.flatMap(({ kind, data }) => (kind === "wait.answered" && data.callId === callId ? data : []))
  const turnedDown = events.filter(({ kind, data }) => kind === "wait.reopened" && data.callId === callId).length
  const place = answers.findIndex((each) => canonicalJson(each.output) === canonicalJson(output))
  const ahead = answers.slice(turnedDown, place < 0 ? undefined : place)
  const schema = call?.stage._tag === "Answered" ? call.wait?.outputSchema : undefined
  return ahead.some((earlier) => schema === undefined || seemsToFit(schema, earlier.output))
}

/** Only an owner has the tool's schema, so until one has checked the earlier answers, another is kept behind them. */
const answerAgain = (view: View, call: Call | undefined, output: Json): Answer<Refusal> => {
  const { stage, wait } = call ?? {}
  if (stage?._tag !== "Answered" || wait?.outputSchema === undefined || isPast(view, wait) || isFinal(view.state))
    return tooLate()
  if (stage.behind.length >= MAX_BEHIND) return refused("run_busy", "Earlier answers have yet to be checked. Try again")
  const { callId, tool, pendingId } = wait
  const kept = record(view, { callId, tool, pendingId, output })
  return isOvertaken(view, callId, call, output) ? { ...tooLate(), drafts: kept.drafts } : kept
}

export const answerCallback = (view: View, token: string, given: Json): Answer<Refusal | RunNotFound> => {
  const tokenHash = hashOf(token)
  const { callId } = openedBy(view, (opened) => opened.tokenHash === tokenHash) ?? {}
  if (callId === undefined) return { drafts: [], refusal: unknownCallback() }
  // A job may well echo what it was given.
  const output: Json = JSON.parse(withoutToken(JSON.stringify(given), token))
  const call = view.state.calls.find((open) => open.callId === callId)
  if (isRepeat(view, callId, output)) return isOvertaken(view, callId, call, output) ? tooLate() : nothing
  const wait = call?.wait
  const isAnswered = view.events.some(({ kind, data }) => kind === "wait.answered" && data.callId === callId)
  const isOpen = call !== undefined && takesAnswer(call)
  if (isAnswered && !isOpen) return answerAgain(view, call, output)
  const hasExpired = wait
    ? !wait.tokenHashes.includes(tokenHash) || isPast(view, wait)
    : view.events.some(({ kind, data }) => kind === "wait.expired" && data.callId === callId)
  if (hasExpired) return refused("expired", "The time for this callback has passed")
  if (isFinal(view.state)) return refused("run_ended", "The run has ended")
  if (!isOpen || wait === undefined) return refused("already_decided", "The call no longer waits for this callback")
  return record(view, { callId, tool: wait.tool, pendingId: wait.pendingId, output })
}
