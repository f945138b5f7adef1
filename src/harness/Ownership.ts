import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import { type JournalCorrupt, OwnershipLost } from "../contract/errors.js"
import type { StoreError } from "../contract/StoreError.js"
import { isFinal } from "../lifecycle/State.js"
import { isBystanderEvent } from "../lifecycle/transition.js"
import type { Journal } from "./journal/Journal.js"

export type OwnerError = StoreError | OwnershipLost | JournalCorrupt

/** The right to drive a run. Every append names the length it expects, so a stale owner can record nothing. */
export class Ownership {
  // A Semaphore would take more CPU than the append that it guards.
  #busy = false
  readonly #free = Effect.unsafeMakeLatch(true)
  readonly #owner: number
  #failure: OwnerError | undefined

  constructor(readonly journal: Journal) {
    this.#owner = journal.row.owner ?? 0
  }

  get hasFailed(): boolean {
    return this.#failure !== undefined
  }

  /** After one failure nothing more is written, since this process no longer knows what the store holds. */
  #exclusively(operation: () => Effect.Effect<void, OwnerError>): Effect.Effect<void, OwnerError> {
    const attempt: Effect.Effect<void, OwnerError> = Effect.suspend(() => {
      if (this.#failure) return Effect.fail(this.#failure)
      if (this.#busy) return Effect.zipRight(this.#free.await, attempt)
      this.#busy = true
      this.#free.unsafeClose()
      return Effect.matchCauseEffect(Effect.suspend(operation), {
        onSuccess: () => this.#release(Exit.void),
        onFailure: (cause) => this.#release(Exit.failCause(cause))
      })
    })
    return Effect.uninterruptible(attempt)
  }

  #release(exit: Exit.Exit<void, OwnerError>): Exit.Exit<void, OwnerError> {
    if (Exit.isFailure(exit)) this.#failure = Option.getOrUndefined(Cause.failureOption(exit.cause))
    this.#busy = false
    this.#free.unsafeOpen()
    return exit
  }

  #lost(why: string): Effect.Effect<never, OwnershipLost> {
    const { runId } = this.journal.key
    return Effect.fail(new OwnershipLost({ runId, message: `Run ${runId} ${why}` }))
  }

  /** Takes in decisions and cancellations from elsewhere, and stages this owner's events again after them. */
  #rebase(): Effect.Effect<void, OwnerError> {
    const { journal } = this
    const known = journal.committedLength
    return Effect.flatMap(journal.env.store.load(journal.key, known), (stored): Effect.Effect<void, OwnerError> => {
      if (stored === undefined) return this.#lost("was deleted")
      const staged = journal.unstage()
      const broken = journal.absorb(stored)
      if (broken) return Effect.fail(broken)
      if (!journal.events.slice(known).every(isBystanderEvent)) return this.#lost("was taken over by another owner")
      if (isFinal(journal.state) || staged.every((body) => journal.stageBody(body) === undefined)) return Effect.void
      return this.#lost("was changed from elsewhere")
    })
  }

  #appendStaged(): Effect.Effect<void, OwnerError> {
    return Effect.flatMap(this.journal.append("owner"), (result) =>
      result === "appended" ? Effect.void : Effect.andThen(this.#rebase(), () => this.#appendStaged())
    )
  }

  /** Makes everything staged durable, unless the run has been cancelled meanwhile. */
  commit(): Effect.Effect<void, OwnerError> {
    return this.#exclusively(() => this.#appendStaged())
  }

  catchUp(): Effect.Effect<void, OwnerError> {
    return this.#exclusively(() => this.#rebase())
  }

  /** Says whether the run is still ours. A store that does not answer is no proof that it is not. */
  renew(millis: number): Effect.Effect<boolean> {
    const { journal } = this
    return Effect.suspend(() =>
      journal.env.store.renewLease(journal.key, this.#owner, Math.ceil(journal.now() + millis))
    ).pipe(Effect.orElseSucceed(() => true))
  }
}
