import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import { limited, overLimit } from "../../plan/endings.js"
import type { Journal } from "../journal/Journal.js"
import type { Inbox } from "./Inbox.js"
import type { Alarm, Timer } from "./Timer.js"

/** How long what is staged waits on a rule or a read. A response is paid for, and a cancellation must not lose it. */
const SLOW_MILLIS = 100

/** Keeps an owner's lease, and says when its time is up, its provider has gone quiet, or a save is due. */
export class Timekeeper {
  readonly #owner: number
  #soon: NodeJS.Immediate | undefined
  #slow: Alarm | undefined
  #renewal: Fiber.RuntimeFiber<unknown> | undefined

  constructor(
    readonly journal: Journal,
    readonly inbox: Inbox,
    readonly timer: Timer
  ) {
    const { maxDuration } = journal.state.started.budget
    this.#owner = journal.row.owner ?? 0
    this.#keepLease()
    this.#watchProvider()
    if (maxDuration !== undefined) timer.set(this.#timeLeft(maxDuration), () => this.#watchDeadline(maxDuration))
  }

  /** The run's clock stands still while it waits for room on a quota. */
  #timeLeft(maxDuration: number): number {
    const { usage, activeAt } = this.journal.state
    const { fact } = this.inbox
    const until = (fact?.kind === "model.requested" ? fact.waitingSince : undefined) ?? this.journal.now()
    return activeAt + maxDuration - usage.durationMillis - until
  }

  #watchDeadline(maxDuration: number): void {
    const left = this.#timeLeft(maxDuration)
    if (left > 0) this.timer.set(left, () => this.#watchDeadline(maxDuration))
    else this.inbox.stopWith(limited("max_duration"))
  }

  close(): void {
    this.cancelSave()
    this.timer.close()
    this.#renewal?.unsafeInterruptAsFork(FiberId.none)
  }

  readonly #saveIsDue = (): void => {
    this.inbox.saveDue = true
    this.inbox.ring()
  }

  saveSoon(): void {
    this.#soon ??= setImmediate(this.#saveIsDue)
  }

  saveIfSlow(): void {
    this.#slow ??= this.timer.set(SLOW_MILLIS, this.#saveIsDue)
  }

  cancelSave(): void {
    clearImmediate(this.#soon)
    this.timer.cancel(this.#slow)
    this.#soon = this.#slow = undefined
  }

  /** Says whether the run is still ours. A store that does not answer is no proof that it is not. */
  renewLease(millis: number): Effect.Effect<boolean> {
    const { journal } = this
    return Effect.catchAllCause(
      Effect.suspend(() => journal.env.store.renewLease(journal.key, this.#owner, Math.ceil(journal.now() + millis))),
      () => Effect.succeed(true)
    )
  }

  /** It does not go through the loop, so a slow append cannot cost the run. */
  #keepLease(): void {
    const { lease } = this.journal.env.limits
    this.timer.set(lease / 3, () => {
      this.#keepLease()
      // One that hangs, as on a silent connection, must not hold up the next.
      this.#renewal?.unsafeInterruptAsFork(FiberId.none)
      this.#renewal = this.timer.fork(
        Effect.map(this.renewLease(lease), (isOurs) => void (isOurs || this.inbox.hearOfLength(0)))
      )
    })
  }

  #watchProvider(): void {
    const { inbox, journal } = this
    const { limits } = journal.env
    const hasTurn = inbox.fact === undefined && inbox.providerOpen
    const left = limits.stepTimeout - (hasTurn ? journal.now() - inbox.providersTurnSince : 0)
    if (left > 0 || !hasTurn) this.timer.set(Math.max(left, 1), () => this.#watchProvider())
    else inbox.stopWith(overLimit(limits, "stepTimeout", "The provider took too long over one step"))
  }
}
