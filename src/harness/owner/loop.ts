import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { type JournalCorrupt, OwnershipLost } from "../../contract/errors.js"
import type { StoreError } from "../../contract/StoreError.js"
import { isBystanderEvent } from "../../lifecycle/transition.js"
import { overLimit, violated } from "../../plan/endings.js"
import { plan } from "../../plan/plan.js"
import type { Plan, Setup } from "../../plan/types.js"
import type { AppendResult } from "../../store/RunStore.js"
import type { Journal } from "../journal/Journal.js"
import { startTelemetry } from "../telemetry/Telemetry.js"
import type { Driver } from "./Driver.js"
import { Inbox } from "./Inbox.js"
import { patiently, type Restore } from "./patience.js"
import { Workers } from "./Workers.js"

export type OwnerError = StoreError | OwnershipLost | JournalCorrupt

interface Owner<R> {
  readonly setup: Setup
  readonly journal: Journal
  readonly inbox: Inbox
  readonly workers: Workers<R>
  readonly restore: Restore
}

/**
 * Appends a staged claim and, if that succeeds, drives the run until it has paused or ended and that is durable. An
 * interruption is noticed only while the loop waits, so no append is ever cut short.
 */
export const own = <R>(driver: Driver<R>): Effect.Effect<AppendResult, OwnerError, R> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.tap(driver.journal.append("owner"), (claimed) =>
      claimed === "appended" ? Effect.scoped(drive(driver, restore)) : Effect.void
    )
  )

const drive = Effect.fnUntraced(function* <R>(driver: Driver<R>, restore: Restore) {
  const { agent, journal } = driver
  const { limits, prices, store } = journal.env
  const setup: Setup = { identity: journal.identity, tools: agent.tools, limits, lookUp: prices.lookUp }
  const inbox = new Inbox(journal.state)
  const telemetry = yield* startTelemetry(journal)
  const workers = new Workers(driver, inbox, telemetry, yield* Effect.runtime<R>())
  const owner = { setup, journal, inbox, workers, restore }
  journal.onAppended = telemetry.observe
  yield* store.watch(journal.key, inbox.hearOfLength)

  let exit = yield* Effect.exit(Effect.zipRight(restore(Effect.void), loop(owner, restore(inbox.changed))))
  if (Exit.isInterrupted(exit)) {
    inbox.stopWith("interrupted")
    yield* Effect.exit(loop(owner, inbox.changed))
  }
  // After a failure nothing more is written, since this process no longer knows what the store holds.
  if (!inbox.isStill) yield* workers.stopped
  workers.close()
  if (journal.committedState.phase._tag === "Running") yield* workers.renewLease(0)
  if (Exit.isSuccess(exit) && inbox.refusal) exit = Exit.fail(inbox.refusal)
  telemetry.finish(exit)
  return yield* exit
})

/** Plan, stage, save, act. It alone changes the journal, and nothing acts before its append has succeeded. */
const loop: <R>(owner: Owner<R>, wait: Effect.Effect<void>) => Effect.Effect<void, OwnerError> = Effect.fnUntraced(
  function* (owner, wait) {
    const { setup, journal, inbox, workers } = owner
    while (true) {
      inbox.look()
      if (inbox.breakdown) return yield* Effect.failCause(inbox.breakdown)
      if (inbox.hasNewsAfter(journal.committedLength)) yield* catchUp(owner)

      const round = plan(setup, journal.state, inbox, journal.now())
      if (!stage(owner, round)) continue
      const fact = round.takesFact ? inbox.takeFact() : undefined
      if (round.save === "now" && !(yield* save(owner))) continue
      if (round.save === "soon") workers.saveSoon()

      if (round.next === "done") return
      if (round.next === "wait") {
        if (journal.hasStaged && inbox.working > 0) workers.saveIfSlow()
        yield* wait
      } else if (round.next && !fact?.answered) workers.perform(round.next)
      if (fact) fact.answered = true
    }
  }
)

/** The harness's own drafts are always allowed. One that quotes a provider may not be, and then ends the run. */
const stage = <R>({ journal, inbox }: Owner<R>, { drafts = [], quotes }: Plan): boolean => {
  const { limits } = journal.env
  for (const draft of drafts) {
    const fault = journal.stage(draft, quotes ? limits.maxEventBytes : undefined)
    if (fault === undefined) continue
    if (!quotes) throw fault
    inbox.rejectFact(
      fault === "too_large"
        ? overLimit(limits, "maxEventBytes", "The provider sent an event that is too large")
        : violated(fault.reason, fault.message, inbox.fact)
    )
    return false
  }
  return true
}

/** Says whether what is staged is now durable. If someone else wrote first, it has been dropped. */
const save = <R>(owner: Owner<R>): Effect.Effect<boolean, OwnerError> => {
  const { journal, inbox, workers, restore } = owner
  let wasResent = false
  const append = (again: boolean) => {
    wasResent = again
    return journal.append("owner", again)
  }
  return Effect.flatMap(patiently(journal, restore, append), (result) => {
    if (result !== "appended") return Effect.as(catchUp(owner, true), false)
    inbox.saved(journal.state)
    workers.cancelSave()
    // It may have been there for a while, and the run may have been taken over since.
    return wasResent ? Effect.as(catchUp(owner), true) : Effect.succeed(true)
  })
}

/** Reads what others have written. What was decided without it is dropped, and the facts behind that are planned again. */
const catchUp = <R>({ journal, inbox, restore }: Owner<R>, conflicted = false): Effect.Effect<void, OwnerError> => {
  const { key, committedLength: known } = journal
  const lost = (why: string) => Effect.fail(new OwnershipLost({ runId: key.runId, message: `Run ${key.runId} ${why}` }))
  return Effect.flatMap(
    patiently(journal, restore, () => journal.env.store.load(key, known)),
    (stored): Effect.Effect<void, OwnerError> => {
      if (stored === undefined) return lost("was deleted")
      if (stored.entries.length === 0) return conflicted ? lost("was changed from elsewhere") : Effect.void
      const broken = journal.absorb(stored)
      if (broken) return Effect.fail(broken)
      inbox.restoreFacts()
      const stranger = journal.events
        .slice(known)
        .find((event) => !isBystanderEvent(event) || event.kind === "run.cancelled")
      return stranger && !isBystanderEvent(stranger) ? lost("was taken over by another owner") : Effect.void
    }
  )
}
