import type { AgentEvent, Draft } from "../contract/AgentEvent.js"
import type { DecideRequest } from "../contract/Commands.js"
import { canonicalJson, isJson } from "../contract/Json.js"
import { expiryOf } from "../lifecycle/pending.js"
import {
  type Answer,
  entryOf,
  holdTo,
  invalid,
  nothing,
  notPending,
  type Refusal,
  refuse,
  type View,
  wrongAnswer
} from "../plan/answers.js"
import { isAllowedEdit } from "./edits.js"

const isSameAnswer = ({ kind, data }: AgentEvent, asked: string | undefined, request: DecideRequest): boolean => {
  if (kind !== "approval.decided" && kind !== "approval.voted" && kind !== "approval.edited") return false
  if (data.pendingId !== request.pendingId || data.actorId !== request.actorId) return false
  if (request.verdict === "reject") return kind === "approval.decided" && data.verdict === "reject"
  const input = request.input === undefined ? asked : canonicalJson(request.input)
  if (kind === "approval.edited") return input === canonicalJson(data.input)
  return input === asked && (kind === "approval.voted" || data.verdict === "approve")
}

/** Records a vote, an edit or a rejection. It has no agent, so the next owner validates an edit, and runs policy on it. */
export const decide = (view: View, request: DecideRequest): Answer<Refusal> => {
  const { pendingId, verdict, actorId, roles, reason, note, input } = request
  const { events, state, limits } = view
  if (input !== undefined && verdict === "reject") return invalid('An edited input goes with the verdict "approve"')
  if (
    input !== undefined &&
    (!isJson(input, limits.maxJsonDepth) || Buffer.byteLength(JSON.stringify(input)) > limits.maxToolInputBytes)
  )
    return invalid("The edited input is too large, or nested too deeply")
  const ask = events.findLast(({ kind, data }) => kind === "approval.requested" && data.pendingId === pendingId)
  const asked = ask?.kind === "approval.requested" ? canonicalJson(ask.data.input) : undefined
  if (events.some((event) => isSameAnswer(event, asked, request))) return nothing

  const attempt = { pendingId, actorId, roles, answer: verdict }
  const entry = entryOf(view, pendingId)
  if (entry === undefined) return notPending(view, attempt)
  if (entry.kind !== "approval") return wrongAnswer(entry)
  const { callId, tool, terms, votes = [] } = entry
  if (expiryOf(entry) <= view.now) return refuse(view, attempt, "expired", `The approval expired at ${terms.expiresAt}`)
  const withdraws = verdict === "reject" && actorId === state.started.request.actorId
  const refused = withdraws ? undefined : holdTo(view, entry, attempt)
  if (refused) return refused

  const data = { callId, tool, pendingId, actorId, roles, reason, note }
  if (input !== undefined && canonicalJson(input) !== asked) {
    if (isAllowedEdit(entry.input, input, terms.editable))
      return { drafts: [{ kind: "approval.edited", data: { ...data, input } }] }
    const allowed = terms.editable
      ? `Only these fields can be edited: ${terms.editable.join(", ")}`
      : "This input cannot be edited"
    return refuse(view, attempt, "not_editable", allowed)
  }
  const decided: Draft = { kind: "approval.decided", data: { ...data, verdict } }
  if (verdict === "reject" || terms.approvers === undefined) return { drafts: [decided] }
  if (votes.some((vote) => vote.actorId === actorId)) return nothing
  const vote: Draft = { kind: "approval.voted", data }
  return { drafts: votes.length + 1 < terms.approvers ? [vote] : [vote, decided] }
}
