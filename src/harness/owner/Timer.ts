import type * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"

export interface Alarm {
  readonly at: number
  readonly ring: () => void
}

/**
 * All of one owner's timeouts, on one sleeping fiber. That wakes for the lease every few seconds anyway, so a timeout
 * that is further off, as a tool's mostly is, costs no fiber and no system timer.
 */
export class Timer {
  readonly #alarms = new Set<Alarm>()
  #wakesAt = Number.POSITIVE_INFINITY
  #sleeper: Fiber.RuntimeFiber<void> | undefined

  constructor(
    readonly clock: Clock.Clock,
    readonly fork: (work: Effect.Effect<void>) => Fiber.RuntimeFiber<void>
  ) {}

  set(millis: number, ring: () => void): Alarm {
    const alarm = { at: this.clock.unsafeCurrentTimeMillis() + millis, ring }
    this.#alarms.add(alarm)
    if (alarm.at < this.#wakesAt) this.#sleepUntil(alarm.at)
    return alarm
  }

  cancel(alarm: Alarm | undefined): void {
    if (alarm) this.#alarms.delete(alarm)
  }

  close(): void {
    this.#alarms.clear()
    this.#wakesAt = Number.NEGATIVE_INFINITY
    this.#sleeper?.unsafeInterruptAsFork(FiberId.none)
  }

  #sleepUntil(at: number): void {
    this.#sleeper?.unsafeInterruptAsFork(FiberId.none)
    this.#wakesAt = at
    const millis = at - this.clock.unsafeCurrentTimeMillis()
    const sleep = millis > 0 ? this.clock.sleep(Duration.millis(millis)) : Effect.yieldNow()
    this.#sleeper = this.fork(Effect.map(sleep, () => this.#wakesAt === at && this.#ringDue()) as Effect.Effect<void>)
  }

  #ringDue(): void {
    const now = this.clock.unsafeCurrentTimeMillis()
    // An alarm that is set meanwhile is then left to the end of this round.
    this.#wakesAt = Number.NEGATIVE_INFINITY
    this.#sleeper = undefined
    for (const alarm of [...this.#alarms].sort((a, b) => a.at - b.at)) {
      if (alarm.at <= now && this.#alarms.delete(alarm)) alarm.ring()
    }
    this.#sleepUntil(Math.min(...Array.from(this.#alarms, ({ at }) => at)))
  }
}
