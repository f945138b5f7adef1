import { rolesAfter, unmetTerm } from "../approvals/votes.js"
import type { AgentEvent, DataOf, Draft } from "../contract/AgentEvent.js"
import { DecisionRefused, InvalidRequest, PendingNotFound } from "../contract/errors.js"
import type { Pending } from "../contract/RunOutcome.js"
import type { ApprovalTerms } from "../contract/Tool.js"
import { pendingOf, uncertainOf } from "../lifecycle/pending.js"
import { isFinal, type State } from "../lifecycle/State.js"
import type { Setup } from "./types.js"

/** A run as someone sees it who does not own it. */
export interface View extends Pick<Setup, "identity" | "limits" | "lookUp"> {
  readonly state: State
  readonly events: ReadonlyArray<AgentEvent>
  readonly now: number
  /** Until when its owner has it. */
  readonly leaseUntil: number
}

/** What a command appends. A refusal may leave a trace too, and is given once that is stored. */
export interface Answer<Refusal = never> {
  readonly drafts: ReadonlyArray<Draft>
  readonly refusal?: Refusal | undefined
}

export type Refusal = DecisionRefused | PendingNotFound | InvalidRequest
export type Try = Pick<DataOf<"approval.refused">, "pendingId" | "actorId" | "roles"> & {
  readonly answer: DataOf<"approval.refused">["answer"] | undefined
}

export const nothing: Answer = { drafts: [] }

export const invalid = (message: string): Answer<Refusal> => ({ drafts: [], refusal: new InvalidRequest({ message }) })

/** A refusal that leaves no trace. */
export const refused = (reason: DecisionRefused["reason"], message: string): Answer<Refusal> => ({
  drafts: [],
  refusal: new DecisionRefused({ reason, message })
})

export const lastMention = ({ events }: View, pendingId: string): AgentEvent | undefined =>
  events.findLast(
    ({ kind, data }) =>
      kind !== "approval.refused" &&
      kind !== "approval.escalated" &&
      "pendingId" in data &&
      data.pendingId === pendingId
  )

/** Records a refused try, once for each entry, actor and reason. An ended run takes none for what no longer waits. */
export const refuse = (
  view: View,
  { pendingId, actorId, roles, answer }: Try,
  reason: DecisionRefused["reason"],
  message: string
): Answer<Refusal> => {
  const refusal = new DecisionRefused({ reason, message })
  const about: Partial<Record<string, unknown>> | undefined =
    entryOf(view, pendingId) ?? (isFinal(view.state) ? undefined : lastMention(view, pendingId)?.data)
  const { callId, tool } = about ?? {}
  const isRepeat = view.events.some(
    ({ kind, data }) =>
      kind === "approval.refused" && data.pendingId === pendingId && data.actorId === actorId && data.reason === reason
  )
  if (
    isRepeat ||
    answer === undefined ||
    typeof callId !== "string" ||
    typeof tool !== "string" ||
    reason === "run_busy"
  )
    return { drafts: [], refusal }
  const data = { callId, tool, pendingId, answer, actorId, roles, reason }
  return { drafts: [{ kind: "approval.refused", data }], refusal }
}

export const notPending = (view: View, attempt: Try): Answer<Refusal> => {
  const { runId, successor } = view.state
  const mention = lastMention(view, attempt.pendingId)
  if (successor && uncertainOf(view.state).some(({ id }) => id === attempt.pendingId)) {
    return refuse(view, attempt, "run_ended", `Run ${runId} has ended, and this now waits in run ${successor}`)
  }
  if (mention === undefined) {
    return {
      drafts: [],
      refusal: new PendingNotFound({ runId, message: `Run ${runId} has no entry ${attempt.pendingId}` })
    }
  }
  if (mention.kind === "approval.voided" && mention.data.cause === "expired")
    return refuse(view, attempt, "expired", "The approval has expired")
  if (mention.kind === "wait.expired") return refuse(view, attempt, "expired", "The time for an answer has passed")
  return ["approval.requested", "approval.voted", "wait.opened", "wait.began", "wait.reopened"].includes(mention.kind)
    ? refuse(view, attempt, "run_ended", `Run ${runId} has ended`)
    : refuse(view, attempt, "already_decided", "This has already been answered")
}

export const holdTo = (
  view: View,
  { terms, since }: { readonly terms: ApprovalTerms; readonly since: string },
  attempt: Try
): Answer<Refusal> | undefined => {
  const waited = view.now - Date.parse(since)
  const unmet = unmetTerm(view.state, terms, { ...attempt, waited })
  if (unmet === "self_approval")
    return refuse(view, attempt, unmet, "The requester cannot approve their own call. Someone else has to")
  return (
    unmet &&
    refuse(view, attempt, unmet, `Answering this takes one of these roles: ${rolesAfter(terms, waited)?.join(", ")}`)
  )
}

const answeredWith: Readonly<Record<Pending["kind"], string>> = {
  approval: "is an approval. Answer it with decide",
  uncertain_effect: "is not an approval. Answer it with settle",
  deferred_model: "is not an approval. Answer it with settle",
  question: "is a question. Answer it with answer",
  callback: "waits for a callback. Answer it with answer and its token"
}

export const wrongAnswer = ({ id, kind }: Pending): Answer<Refusal> => invalid(`${id} ${answeredWith[kind]}`)

export const entryOf = ({ state }: View, pendingId: string): Pending | undefined =>
  pendingOf(state).find(({ id }) => id === pendingId)
