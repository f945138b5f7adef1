import * as Either from "effect/Either"
import { clip } from "../contract/describe.js"
import { checkOutput, checkResponse, checkSettled, checkTask } from "../guards/plan.js"
import { pendingOf } from "../lifecycle/pending.js"
import type { State } from "../lifecycle/State.js"
import { whyIncomplete } from "../lifecycle/transition.js"
import { openChildren } from "../teams/fold.js"
import { closeChildren, driveChildren, recordChildren } from "../teams/plan.js"
import { takeAnswer } from "../waits/plan.js"
import { admit, planBatch } from "./batch.js"
import { reconcileNext, recordEnds, recordReport } from "./calls.js"
import { charge } from "./charge.js"
import { endWith, failed, limited, violated } from "./endings.js"
import { reopen, reopenForMessages, suspendToReopen } from "./reopen.js"
import { defer, permit } from "./steps.js"
import { type Fact, type FactOf, isEnding, type Known, type Move, type Plan, type Setup } from "./types.js"

const wait: Plan = { next: "wait" }
const passOver: Plan = { takesFact: true }

/**
 * What to record and what to do next. It is pure, and makes one move: the owner stages it, and asks again. Facts are
 * recorded first. Then a cancellation outranks a limit, which outranks progress.
 */
export const plan = (setup: Setup, state: State, known: Known, now: number): Plan => {
  if (state.phase._tag !== "Running") return { next: "done" }
  const ends = recordEnds(setup, state, known) ?? recordChildren(setup, state, known)
  if (ends) return ends
  // A new owner asks what became of its writes first, even of a run that is to be cancelled.
  const isTakingUp = known.fact?.kind === "run.claimed" && !known.fact.answered && !known.stop
  const doubt = isTakingUp && (known.working > 0 ? wait : reconcileNext(state.calls, known))
  if (doubt) return doubt
  if (state.cancelRequest || known.stop) return windDown(setup, state, known, now)
  if (known.working > 0 || known.fact === undefined) return known.saveDue ? { save: "now" } : wait
  const move = state.mustFail
    ? failed(state.mustFail)
    : (takeAnswer(state, known) ??
      record(setup, state, known, known.fact, now) ??
      respond(setup, state, known, known.fact, now))
  if (!isEnding(move)) return move
  const hasWork = known.providerOpen || openChildren(state).length > 0
  return hasWork ? { next: { _tag: "StopWork", because: move } } : endWith(setup, state, move)
}

/** Starts nothing more, keeps what has happened, and ends once the provider and any write have stopped. */
const windDown = (setup: Setup, state: State, known: Known, now: number): Plan => {
  const because = state.cancelRequest ? ({ kind: "run.cancelled", data: state.cancelRequest } as const) : known.stop
  if (because && !known.workStopped) return { next: { _tag: "StopWork", because } }
  if (known.working > 0) return known.saveDue ? { save: "now" } : wait
  if (known.fact) {
    const move = record(setup, state, known, known.fact, now)
    return move && !isEnding(move) ? move : passOver
  }
  if (known.providerOpen) return known.saveDue ? { save: "now" } : wait
  if (typeof because !== "object") return { save: "now", next: "done" }
  return takeAnswer(state, known) ?? closeChildren(state, known) ?? endWith(setup, state, because)
}

/** Puts a fact on record, if there is anything in it that is not there yet. */
const record = (setup: Setup, state: State, known: Known, fact: Fact, now: number): Move | undefined => {
  switch (fact.kind) {
    case "provider.opened":
      return { drafts: fact.drafts, takesFact: true }
    case "model.completed":
    case "model.failed": {
      const draft = charge(setup, state, fact, now)
      return draft ? checkResponse(setup, state, known, draft) : { next: { _tag: "LoadPrices" } }
    }
    case "model.deferred":
      return { drafts: [defer(setup, state, fact)], quotes: true, takesFact: true }
    case "tools.proposed":
      return fact.callIds || !isPausing(state, known) ? admit(setup, state, known, fact) : undefined
    case "tool.reported":
      return recordReport(setup, state, fact)
    case "note": {
      const { extensions } = fact
      const drafts = extensions?.length ? [{ kind: "provider.noted", data: {}, extensions } as const] : []
      return { drafts, quotes: true, takesFact: true }
    }
    default:
      return undefined
  }
}

/** Decides what follows from a fact that is on record. */
const respond = (setup: Setup, state: State, known: Known, fact: Fact, now: number): Move => {
  switch (fact.kind) {
    case "run.claimed": {
      const first = checkTask(setup, state, known) ?? checkSettled(setup, state, known) ?? driveChildren(state, known)
      if (first) return first
      if (fact.answered || pendingOf(state).length === 0)
        return { takesFact: true, next: { _tag: "OpenProvider", to: "begin" } }
      return { kind: "run.paused", data: {} }
    }
    case "model.requested":
      if (known.suspended || pendingOf(state).length > 0) return suspend(fact)
      return suspendToReopen(setup, state, known, fact) ?? permit(setup, state, fact, now)
    case "tools.proposed":
      return (fact.callIds && planBatch(setup, state, known, fact, fact.callIds, now)) ?? suspend(fact)
    case "run.suspended":
      if (known.reopening) return reopen(setup, state, known)
      if (isPausing(state, known)) return { kind: "run.paused", data: fact.data, extensions: fact.extensions }
      return violated("illegal_transition", "The provider suspended with nothing to wait for", fact)
    case "run.completed":
      return complete(setup, state, known, fact)
    case "run.failed":
      return fail(state, known, fact)
    case "provider.broke":
      return fact.ending
    default:
      return passOver
  }
}

/** Once one thing has to wait, nothing else may start. */
const isPausing = ({ steps, calls }: State, known: Known): boolean =>
  known.suspended ||
  steps.some((step) => step.deferred) ||
  calls.some((call) => call.stage._tag === "Uncertain" && call.native)

const suspend = ({ sequence }: FactOf<"model.requested" | "tools.proposed">): Plan => ({
  takesFact: true,
  next: { _tag: "Suspend", sequence }
})

const complete = (setup: Setup, state: State, known: Known, fact: FactOf<"run.completed">): Move => {
  const { data, extensions, checked } = fact
  const fault = isPausing(state, known) ? "it was told to suspend" : whyIncomplete(state)
  if (fault) return violated("illegal_transition", `The provider completed, although ${fault}`, fact)
  // Once the provider is open again for a repair, a message waits for its next permit.
  const first =
    checkOutput(setup, state, known, fact) ?? (fact.answered ? undefined : reopenForMessages(setup, state, known))
  if (first) return first
  if (checked === undefined) return { next: { _tag: "CheckOutput", of: fact } }
  if (Either.isRight(checked)) return { kind: "run.completed", data: { ...data, output: checked.right }, extensions }
  if (state.rejectedOutputs >= setup.limits.maxOutputRepairs) {
    return failed({ _tag: "InvalidOutput", message: `The output does not fit its schema: ${checked.left}` }, extensions)
  }
  return {
    drafts: [{ kind: "output.rejected", data: { reason: checked.left }, extensions }],
    takesFact: true,
    next: { _tag: "OpenProvider", to: "repair", reference: data.reference }
  }
}

const fail = (state: State, known: Known, { data: { error }, extensions }: FactOf<"run.failed">): Move => {
  const ending = failed({ ...error, message: clip(error.message) }, extensions)
  if (error._tag !== "ModelError") return ending
  const { finishReason, cappedBy } = state.lastResponse ?? {}
  if (error.reason === "length" && finishReason === "length" && cappedBy) return limited(cappedBy)
  const isBetweenSteps = state.steps.length === 0 && !isPausing(state, known)
  if (error.reason !== "context_length" || !isBetweenSteps) return ending
  return { takesFact: true, next: { _tag: "OpenProvider", to: "shorten", orElse: ending } }
}
