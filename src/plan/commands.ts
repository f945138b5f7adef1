import type { AgentEvent, DataOf, Draft } from "../contract/AgentEvent.js"
import type { CancelRequest, DecideRequest, SettleRequest } from "../contract/Commands.js"
import { DecisionRefused, InvalidRequest, PendingNotFound } from "../contract/errors.js"
import { type ModelCandidate, normalised } from "../contract/ModelCandidate.js"
import type { Pending, UncertainEffect } from "../contract/RunOutcome.js"
import type { ApprovalTerms } from "../contract/Tool.js"
import { expiryOf, type Person, pendingOf, uncertainOf, unmetTerm } from "../lifecycle/pending.js"
import { isFinal, isWriting, type State } from "../lifecycle/State.js"
import { ABANDONED } from "./claims.js"
import { completion, markUncertain } from "./drafts.js"
import { completedWith } from "./results.js"
import { charge } from "./steps.js"
import { termsOfAsk } from "./successor.js"
import type { Setup } from "./types.js"

/** A run as someone sees it who does not own it. */
export interface View extends Omit<Setup, "tools"> {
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

type Refusal = DecisionRefused | PendingNotFound | InvalidRequest
type Try = Pick<DataOf<"approval.refused">, "pendingId" | "actorId" | "roles"> & {
  readonly answer: DataOf<"approval.refused">["answer"] | undefined
}

const nothing: Answer = { drafts: [] }

const invalid = (message: string): Answer<Refusal> => ({ drafts: [], refusal: new InvalidRequest({ message }) })

export const hasLiveOwner = ({ state, leaseUntil, now }: Pick<View, "state" | "leaseUntil" | "now">): boolean =>
  state.phase._tag === "Running" && leaseUntil > now

/** Comes before anything else changes an abandoned run, so that the time for which it lay there is not charged. */
const takeover = (view: View, actorId: string | undefined): Array<Draft> =>
  view.state.phase._tag === "Running" && !hasLiveOwner(view)
    ? [{ kind: "run.recovered", data: { actorId, forced: false } }]
    : []

const lastMention = ({ events }: View, pendingId: string): AgentEvent | undefined =>
  events.findLast(
    ({ kind, data }) => kind !== "approval.refused" && "pendingId" in data && data.pendingId === pendingId
  )

/** Records a refused try, once for each entry, actor and reason. An ended run takes none for what no longer waits. */
const refuse = (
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

const notPending = (view: View, attempt: Try): Answer<Refusal> => {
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
  return mention.kind === "approval.requested"
    ? refuse(view, attempt, "run_ended", `Run ${runId} has ended`)
    : refuse(view, attempt, "already_decided", "This has already been answered")
}

const holdTo = (view: View, terms: ApprovalTerms, attempt: Try & Person): Answer<Refusal> | undefined => {
  const unmet = unmetTerm(view.state, terms, attempt)
  if (unmet === "self_approval")
    return refuse(view, attempt, unmet, "The requester cannot approve their own call. Someone else has to")
  return unmet && refuse(view, attempt, unmet, `Answering this takes one of these roles: ${terms.roles?.join(", ")}`)
}

const entryOf = ({ state }: View, pendingId: string): Pending | undefined =>
  pendingOf(state).find(({ id }) => id === pendingId)

export const decide = (view: View, { pendingId, verdict, actorId, roles, reason }: DecideRequest): Answer<Refusal> => {
  const attempt = { pendingId, actorId, roles, answer: verdict }
  const mention = lastMention(view, pendingId)
  if (mention?.kind === "approval.decided" && mention.data.actorId === actorId && mention.data.verdict === verdict)
    return nothing
  const entry = entryOf(view, pendingId)
  if (entry === undefined) return notPending(view, attempt)
  if (entry.kind !== "approval") return invalid(`${pendingId} is not an approval. Answer it with settle`)
  if (expiryOf(entry) <= view.now)
    return refuse(view, attempt, "expired", `The approval expired at ${entry.terms.expiresAt}`)
  const withdraws = verdict === "reject" && actorId === view.state.started.request.actorId
  const data = { callId: entry.callId, tool: entry.tool, pendingId, verdict, actorId, roles, reason }
  return (
    (withdraws ? undefined : holdTo(view, entry.terms, attempt)) ?? { drafts: [{ kind: "approval.decided", data }] }
  )
}

export const settle = (view: View, request: SettleRequest): Answer<Refusal> => {
  const { pendingId, actorId, roles, resolution } = request
  const attempt = { pendingId, actorId, roles, answer: resolution }
  const mention = lastMention(view, pendingId)
  const entry = entryOf(view, pendingId)
  const isRepeat =
    mention?.kind === "effect.settled" && mention.data.actorId === actorId && mention.data.resolution === resolution
  if (isRepeat) return nothing
  if (entry === undefined) return notPending(view, attempt)
  if (entry.kind === "approval") return invalid(`${pendingId} is an approval. Answer it with decide`)
  if (hasLiveOwner(view)) return refuse(view, attempt, "run_busy", "The run has not paused yet. Try again when it has")
  const answer =
    entry.kind === "uncertain_effect" ? settleEffect(view, entry, request, attempt) : settleModel(view, request)
  return answer.refusal ? answer : { drafts: [...takeover(view, actorId), ...answer.drafts] }
}

const settleEffect = (
  view: View,
  { callId, tool }: UncertainEffect,
  request: SettleRequest,
  attempt: Try
): Answer<Refusal> => {
  const { state, events, limits } = view
  const { resolution, actorId, reason, pendingId, output = `Done, as confirmed by ${actorId}.` } = request
  if (resolution === undefined) return invalid('An uncertain effect takes a resolution: "done", "failed" or "retry"')
  if (resolution === "retry" && isFinal(state)) {
    return refuse(
      view,
      attempt,
      "run_ended",
      `Run ${state.runId} has ended, so the write can only be said to be "done" or "failed"`
    )
  }
  // Saying what became of an approved write is as weighty as approving it.
  const terms = termsOfAsk(events, callId)
  const refused = terms && holdTo(view, terms, attempt)
  if (refused) return refused
  const settled: Draft = { kind: "effect.settled", data: { callId, tool, pendingId, resolution, actorId, reason } }
  const isOpen = state.calls.some((call) => call.callId === callId && call.stage._tag !== "Finished")
  if (resolution === "retry" || !isOpen) return { drafts: [settled] }
  const failure = { status: "failed", reason: reason ?? `it had no effect, as confirmed by ${actorId}` } as const
  return {
    drafts: [
      settled,
      completion({ callId, tool }, resolution === "done" ? completedWith(JSON.stringify(output), limits) : failure)
    ]
  }
}

const settleModel = (view: View, request: SettleRequest): Answer<Refusal> => {
  const {
    candidate: given,
    pendingId,
    resolution,
    actorId,
    reason = `${actorId} gave up on the deferred call`
  } = request
  const { step = -1 } = view.state.steps.find(({ deferred }) => deferred?.pendingId === pendingId) ?? {}
  if (given !== undefined) {
    const candidate: ModelCandidate = typeof given === "string" ? { output: [{ type: "text", text: given }] } : given
    const { extensions, ...answer } = normalised(candidate, step)
    const draft = charge(
      view,
      view.state,
      { kind: "model.completed", data: { ...answer, step }, extensions },
      view.now,
      actorId
    )
    if (draft === undefined) throw new Error("The price list has not been loaded")
    return { drafts: [draft] }
  }
  if (resolution !== "failed" && resolution !== "retry")
    return invalid('A deferred model call takes a candidate, or "failed" or "retry"')
  const error = { _tag: "ModelError", reason: "unknown", message: reason, retryable: resolution === "retry" } as const
  const failure: Draft = { kind: "model.failed", data: { step, error, settledBy: actorId } }
  if (resolution === "retry") return { drafts: [failure] }
  const sequence = view.state.length + takeover(view, actorId).length + 1
  const doubts = markUncertain(view.identity, sequence, view.state.calls.filter(isWriting), ABANDONED)
  return { drafts: [failure, ...doubts, { kind: "run.failed", data: { error } }] }
}

export const cancel = (view: View, { actorId, reason }: CancelRequest): Answer => {
  const { state } = view
  if (isFinal(state)) return nothing
  const writing = state.calls.filter(isWriting)
  // Only its owner can say how a write in flight ends.
  if (writing.length > 0 && hasLiveOwner(view)) {
    return state.cancelRequest ? nothing : { drafts: [{ kind: "cancel.requested", data: { actorId, reason } }] }
  }
  const first = takeover(view, actorId)
  const doubts = markUncertain(view.identity, state.length + first.length, writing, ABANDONED)
  return { drafts: [...first, ...doubts, { kind: "run.cancelled", data: state.cancelRequest ?? { actorId, reason } }] }
}

/** Takes an ended run out of the inbox, once its uncertain writes wait in its successor. */
export const handOver = ({ state }: View, data: DataOf<"run.continued">): Answer =>
  pendingOf(state).length > 0 ? { drafts: [{ kind: "run.continued", data }] } : nothing
