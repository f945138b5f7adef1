import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { identity } from "effect/Function"
import * as Scope from "effect/Scope"
import type { AgentEvent } from "../../contract/AgentEvent.js"
import { OwnershipLost } from "../../contract/errors.js"
import { isBystanderEvent } from "../../lifecycle/transition.js"
import { asSaid, eventTooLarge, violated } from "../../plan/endings.js"
import { plan } from "../../plan/plan.js"
import type { Plan, Setup } from "../../plan/types.js"
import type { AppendResult } from "../../store/RunStore.js"
import { holdsSecret } from "../../trust/redaction.js"
import type { Journal } from "../journal/Journal.js"
import { startTelemetry } from "../telemetry/Telemetry.js"
import type { Crew, OwnerError } from "./Driver.js"
import { Inbox } from "./Inbox.js"
import { type Fork, forkFor, Jobs } from "./Jobs.js"
import { patiently, type Restore } from "./patience.js"
import { Timekeeper } from "./Timekeeper.js"
import { Timer } from "./Timer.js"
import { Workers } from "./Workers.js"

interface Owner<R> {
  readonly setup: Setup
  readonly journal: Journal
  readonly inbox: Inbox
  readonly workers: Workers<R>
  readonly time: Timekeeper
  readonly restore: Restore
}

/**
 * Appends a staged claim and, if that succeeds, drives the run until it has paused or ended and that is durable. An
 * interruption is noticed only between rounds, so no append is ever cut short.
 */
export const own = <R>(crew: Crew<R>): Effect.Effect<AppendResult, OwnerError, R> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.tap(crew.journal.append("owner"), (claimed) => (claimed === "appended" ? drive(crew, restore) : Effect.void))
  )

const drive = Effect.fnUntraced(function* <R>(crew: Crew<R>, restore: Restore) {
  const { journal, team } = crew
  const { limits, prices, store, quotas, redact } = journal.env
  const setup: Setup = {
    identity: journal.identity,
    limits,
    lookUp: prices.lookUp,
    team,
    holdsSecret: redact.length > 0 ? (value) => holdsSecret(redact, value) : undefined,
    hasModelQuotas: quotas.length > 0,
    restoredAt: journal.row.restoredAt,
    get tools() {
      return crew.agent.tools
    },
    get guards() {
      return crew.agent.guards
    }
  }
  const inbox = new Inbox(journal.state)
  const telemetry = yield* startTelemetry(journal)
  const forkAsCaller = forkFor(yield* Effect.runtime<R>(), journal.key, telemetry.span)
  const fork: Fork<R> = (work, call) => forkAsCaller(crew.services ? Effect.provide(work, crew.services) : work, call)
  const timer = new Timer(journal.clock, fork)
  const workers = new Workers(crew, inbox, new Jobs(inbox, timer, fork), telemetry)
  const time = new Timekeeper(journal, inbox, timer)
  const owner = { setup, journal, inbox, workers, time, restore }
  journal.onAppended = telemetry.observe

  const scope = yield* Scope.make()
  const watch = Scope.extend(
    Effect.suspend(() => store.watch(journal.key, inbox.hearOfLength)),
    scope
  )
  let exit = yield* Effect.exit(Effect.zipRight(watch, loop(owner)))
  if (Exit.isInterrupted(exit)) {
    inbox.stopWith("interrupted")
    yield* Effect.exit(loop({ ...owner, restore: identity }))
  }
  // After a failure nothing more is written, since this process no longer knows what the store holds.
  workers.stop()
  yield* inbox.stillness
  time.close()
  yield* Effect.exit(Scope.close(scope, exit))
  if (journal.committedState.phase._tag === "Running") yield* time.renewLease(0)
  if (Exit.isSuccess(exit) && inbox.refusal) exit = Exit.fail(inbox.refusal)
  telemetry.finish(exit)
  return yield* exit
})

/** Plan, stage, save, act. It alone changes the journal, and nothing acts before its append has succeeded. */
const loop: <R>(owner: Owner<R>) => Effect.Effect<void, OwnerError> = Effect.fnUntraced(function* (owner) {
  const { setup, journal, inbox, workers, time, restore } = owner
  const wait = restore(inbox.changed)
  // Tools that end at once leave nothing to wait for, and an interruption must still stop the next from starting.
  const unlessInterrupted = restore(Effect.void)
  yield* unlessInterrupted
  while (true) {
    inbox.look()
    if (inbox.breakdown) return yield* Effect.failCause(inbox.breakdown)
    // It is only a hint. What cannot be read now makes the next append conflict.
    if (inbox.hasNewsAfter(journal.committedLength))
      yield* Effect.catchTag(restore(catchUp(owner)), "StoreError", () => Effect.void)

    const round = plan(setup, journal.state, inbox, journal.now())
    if (!stage(owner, round)) continue
    const fact = round.takesFact ? inbox.takeFact() : undefined
    if (round.save === "now" && !(yield* save(owner))) continue
    if (round.save === "soon") time.saveSoon()

    if (round.next === "done") return
    if (round.next === "wait") {
      if (journal.hasStaged && inbox.working > 0) time.saveIfSlow()
      yield* wait
    } else if (round.next && !fact?.answered) workers.perform(round.next)
    if (fact) fact.answered = true
    if (round.save === "now") yield* unlessInterrupted
  }
})

/** The harness's own drafts are always allowed. One that quotes a provider may not be, and then ends the run. */
const stage = <R>({ journal, inbox }: Owner<R>, { drafts = [], quotes }: Plan): boolean => {
  const { limits } = journal.env
  for (const draft of drafts) {
    const fault = journal.stage(draft, quotes ? limits.maxEventBytes : undefined)
    if (fault === undefined) continue
    if (!quotes) throw fault
    inbox.rejectFact(
      fault === "too_large" ? eventTooLarge(limits) : violated(fault.reason, fault.message, asSaid(inbox.fact))
    )
    return false
  }
  return true
}

/** Says whether what is staged is now durable. If someone else wrote first, it has been dropped. */
const save = <R>(owner: Owner<R>): Effect.Effect<boolean, OwnerError> => {
  const { journal, inbox, time, restore } = owner
  const readOn = (conflicted: boolean) => patiently(journal, restore, () => catchUp(owner, conflicted))
  let wasResent = false
  const append = (again: boolean) => {
    wasResent = again
    return journal.append("owner", again)
  }
  return Effect.flatMap(patiently(journal, restore, append), (result) => {
    if (result === "over_quota") {
      journal.dropStaged()
      inbox.restoreFacts()
      inbox.forgetLevels(journal.state)
      owner.workers.jobs.dropQuestions()
      return Effect.succeed(false)
    }
    if (result !== "appended") return Effect.as(readOn(true), false)
    inbox.saved(journal.state)
    time.cancelSave()
    // It may have been there for a while, and the run may have been taken over since.
    return wasResent ? Effect.as(readOn(false), true) : Effect.succeed(true)
  })
}

/** Reads what others have written. What was decided without it is dropped, and the facts behind that are planned again. */
const catchUp = <R>({ journal, inbox, workers }: Owner<R>, conflicted = false): Effect.Effect<void, OwnerError> => {
  const { key, committedLength: known } = journal
  const lost = (why: string) => Effect.fail(new OwnershipLost({ runId: key.runId, message: `Run ${key.runId} ${why}` }))
  return Effect.flatMap(journal.env.store.load(key, known), (stored): Effect.Effect<void, OwnerError> => {
    if (stored === undefined) return lost("was deleted")
    if (stored.entries.length === 0) return conflicted ? lost("was changed from elsewhere") : Effect.void
    const broken = journal.absorb(stored)
    if (broken) return Effect.fail(broken)
    inbox.restoreFacts()
    workers.jobs.dropQuestions()
    return isTakeover(journal.events.slice(known)) ? lost("was taken over by another owner") : Effect.void
  })
}

/** A cancellation closes the run's calls, and answers about its uncertain writes may follow. Neither is a takeover. */
const isTakeover = (others: ReadonlyArray<AgentEvent>): boolean =>
  others.some(({ kind }) => kind === "run.cancelled")
    ? others.some(({ kind }) => kind === "run.recovered" || kind === "run.resumed")
    : !others.every(isBystanderEvent)
