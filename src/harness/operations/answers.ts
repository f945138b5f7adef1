import * as Effect from "effect/Effect"
import type { AgentEvent } from "../../contract/AgentEvent.js"
import { CancelRequest, DecideRequest, SettleRequest } from "../../contract/Commands.js"
import { requestParser } from "../../contract/checks.js"
import {
  type AnswerError,
  DecisionRefused,
  InvalidRequest,
  PendingNotFound,
  type ReadError
} from "../../contract/errors.js"
import { type ModelCandidate, normalised } from "../../contract/ModelCandidate.js"
import type { Pending, RunOutcome, UncertainEffect } from "../../contract/RunOutcome.js"
import type { ApprovalTerms } from "../../contract/Tool.js"
import { expiryOf, type Person, pendingOf, unmetTerm } from "../../lifecycle/pending.js"
import { isFinal, isWriting } from "../../lifecycle/State.js"
import { callOf, completedWith, finish, markWritesUncertain } from "../calls.js"
import type { Environment } from "../Environment.js"
import { amend, type Journal, openJournal } from "../journal/Journal.js"
import { chargeFor } from "../meter.js"

const parseDecideRequest = requestParser(DecideRequest)
const parseSettleRequest = requestParser(SettleRequest)
const parseCancelRequest = requestParser(CancelRequest)

const refuse = (reason: DecisionRefused["reason"], message: string): Effect.Effect<never, DecisionRefused> =>
  Effect.fail(new DecisionRefused({ reason, message }))

const invalid = (message: string): Effect.Effect<never, InvalidRequest> => Effect.fail(new InvalidRequest({ message }))

const asBystander = <A, E>(
  env: Environment,
  key: Journal["key"],
  change: (journal: Journal) => Effect.Effect<A, E>
): Effect.Effect<Journal, E | ReadError> =>
  Effect.tap(openJournal(env, key), (journal) =>
    amend(
      journal,
      () => "bystander",
      Effect.suspend(() => change(journal))
    )
  )

const lastMention = (journal: Journal, pendingId: string): AgentEvent | undefined =>
  journal.events.findLast(({ data }) => "pendingId" in data && data.pendingId === pendingId)

const findPending = (
  journal: Journal,
  pendingId: string
): Effect.Effect<Pending, PendingNotFound | DecisionRefused> => {
  const entry = pendingOf(journal.state).find(({ id }) => id === pendingId)
  if (entry) return Effect.succeed(entry)
  const { runId } = journal.key
  const mention = lastMention(journal, pendingId)
  if (mention === undefined)
    return Effect.fail(new PendingNotFound({ runId, message: `Run ${runId} has no entry ${pendingId}` }))
  if (mention.kind === "approval.voided" && mention.data.cause === "expired")
    return refuse("expired", "The approval has expired")
  const unanswered = mention.kind === "approval.requested" || mention.kind === "tool.uncertain"
  return unanswered
    ? refuse("run_ended", `Run ${runId} has ended`)
    : refuse("already_decided", "This has already been answered")
}

const checkTerms = (journal: Journal, terms: ApprovalTerms, person: Person): Effect.Effect<void, DecisionRefused> => {
  const unmet = unmetTerm(journal.state, terms, person)
  if (unmet === "self_approval")
    return refuse(unmet, "The requester cannot approve their own call. Someone else has to")
  return unmet ? refuse(unmet, `Answering this takes one of these roles: ${terms.roles?.join(", ")}`) : Effect.void
}

const stageDecision = Effect.fnUntraced(function* (journal: Journal, request: DecideRequest) {
  const { pendingId, verdict, actorId, roles, reason } = request
  const mention = lastMention(journal, pendingId)
  if (mention?.kind === "approval.decided" && mention.data.actorId === actorId && mention.data.verdict === verdict)
    return
  const entry = yield* findPending(journal, pendingId)
  if (entry.kind !== "approval") return yield* invalid(`${pendingId} is not an approval. Answer it with settle`)
  if (expiryOf(entry) <= journal.now())
    return yield* refuse("expired", `The approval expired at ${entry.terms.expiresAt}`)
  const withdraws = verdict === "reject" && actorId === journal.state.started.request.actorId
  if (!withdraws) yield* checkTerms(journal, entry.terms, request)
  journal.stage({
    kind: "approval.decided",
    data: { callId: entry.callId, tool: entry.tool, pendingId, verdict, actorId, roles, reason }
  })
})

export const decide = (env: Environment, given: DecideRequest): Effect.Effect<void, AnswerError> =>
  Effect.flatMap(parseDecideRequest(given), (request) =>
    Effect.asVoid(asBystander(env, request, (journal) => stageDecision(journal, request)))
  )

const settleEffect = Effect.fnUntraced(function* (journal: Journal, entry: UncertainEffect, request: SettleRequest) {
  const { resolution, actorId, reason, pendingId, output = `Done, as confirmed by ${actorId}.` } = request
  if (resolution === undefined)
    return yield* invalid('An uncertain effect takes a resolution: "done", "failed" or "retry"')
  const call = callOf(journal, entry.callId)
  // Saying what became of an approved write is as weighty as approving it.
  if (call.approval) yield* checkTerms(journal, call.approval.terms, request)
  journal.stage({
    kind: "effect.settled",
    data: { callId: call.callId, tool: call.tool, pendingId, resolution, actorId, reason }
  })
  if (resolution === "done") finish(journal, call, completedWith(output, journal.env.limits))
  if (resolution === "failed")
    finish(journal, call, { status: "failed", reason: reason ?? `it had no effect, as confirmed by ${actorId}` })
})

const settleModel = Effect.fnUntraced(function* (journal: Journal, step: number, request: SettleRequest) {
  const { candidate: given, resolution, actorId, reason = `${actorId} gave up on the deferred call` } = request
  if (given !== undefined) {
    const candidate: ModelCandidate = typeof given === "string" ? { output: [{ type: "text", text: given }] } : given
    const { extensions, ...answer } = normalised(candidate, step)
    const data = { ...answer, step }
    const draft = yield* chargeFor(journal, { kind: "model.completed", data, extensions }, actorId)
    const { maxEventBytes } = journal.env.limits
    if (Buffer.byteLength(journal.encode(draft)) > maxEventBytes)
      return yield* invalid(`The candidate is larger than ${maxEventBytes} bytes`)
    return journal.stage(draft)
  }
  if (resolution !== "failed" && resolution !== "retry")
    return yield* invalid('A deferred model call takes a candidate, or "failed" or "retry"')
  const error = { _tag: "ModelError", reason: "unknown", message: reason, retryable: resolution === "retry" } as const
  journal.stage({ kind: "model.failed", data: { step, error, settledBy: actorId } })
  if (resolution === "failed") journal.stage({ kind: "run.failed", data: { error } })
})

const stageSettlement = Effect.fnUntraced(function* (journal: Journal, request: SettleRequest) {
  const { pendingId, actorId, resolution } = request
  const mention = lastMention(journal, pendingId)
  if (mention?.kind === "effect.settled" && mention.data.actorId === actorId && mention.data.resolution === resolution)
    return
  const entry = yield* findPending(journal, pendingId)
  if (entry.kind === "approval") return yield* invalid(`${pendingId} is an approval. Answer it with decide`)
  if (journal.hasLiveOwner) return yield* refuse("run_busy", "The run has not paused yet. Try again when it has")
  if (entry.kind === "uncertain_effect") return yield* settleEffect(journal, entry, request)
  if (mention?.kind === "model.deferred") yield* settleModel(journal, mention.data.step, request)
})

export const settle = (env: Environment, given: SettleRequest): Effect.Effect<void, AnswerError> =>
  Effect.flatMap(parseSettleRequest(given), (request) =>
    Effect.asVoid(asBystander(env, request, (journal) => stageSettlement(journal, request)))
  )

/** A write is in flight. Its owner will record how it ends, and then end the run. */
export interface Cancelling {
  readonly status: "cancelling"
  readonly runId: string
}

export const cancel = (env: Environment, given: CancelRequest): Effect.Effect<RunOutcome | Cancelling, ReadError> =>
  Effect.flatMap(parseCancelRequest(given), ({ actorId, reason, ...key }) =>
    asBystander(env, key, (journal) =>
      Effect.sync(() => {
        const { state, hasLiveOwner } = journal
        if (isFinal(state)) return
        if (state.calls.some(isWriting) && hasLiveOwner) {
          if (!state.cancelRequest) journal.stage({ kind: "cancel.requested", data: { actorId, reason } })
          return
        }
        // A takeover, so that the time for which it lay abandoned is not charged.
        if (state.phase._tag === "Running" && !hasLiveOwner) {
          journal.stage({ kind: "run.recovered", data: { actorId, forced: false } })
        }
        markWritesUncertain(journal, "its owner stopped before recording a result")
        journal.stage({ kind: "run.cancelled", data: state.cancelRequest ?? { actorId, reason } })
      })
    ).pipe(Effect.map((journal) => journal.outcome ?? { status: "cancelling", runId: key.runId }))
  )
