import { clearImmediate, clearTimeout, setImmediate, setTimeout } from "node:timers"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as RuntimeFlags from "effect/RuntimeFlags"
import * as RuntimeFlagsPatch from "effect/RuntimeFlagsPatch"
import * as Scheduler from "effect/Scheduler"
import type { Dice } from "../random.js"
import { Jobs } from "./Jobs.js"

/** An owner wakes every ten seconds to renew its lease, so this is over ten days of one tool that does not return. */
const MAX_WAKINGS = 100_000

const watchingEffects = RuntimeFlagsPatch.enable(RuntimeFlags.OpSupervision)

interface Alarm {
  readonly at: number
  readonly ring: () => void
  readonly fiber: object | undefined
}

/**
 * A test clock that moves itself: when no fiber can run, and no user code waits for a Promise or for I/O, it jumps to
 * the next alarm. `TestClock.adjust` knows nothing of Promises, and waits in real time before each jump.
 */
export class Time implements Clock.Clock {
  readonly [Clock.ClockTypeId]: Clock.ClockTypeId = Clock.ClockTypeId
  readonly currentTimeMillis = Effect.sync(() => this.now)
  readonly currentTimeNanos = Effect.sync(() => this.unsafeCurrentTimeNanos())
  /** Opens if nothing will ever happen again, or the same things happen for ever. */
  readonly stuck = Effect.unsafeMakeLatch(false)
  readonly #alarms = new Set<Alarm>()
  readonly #jobs = new Jobs()
  readonly #ready: Array<Scheduler.Task> = []
  #draining = false
  #stopped = false
  #wakings = 0
  #lull: NodeJS.Immediate | undefined
  #lostPatience: NodeJS.Timeout | undefined

  constructor(
    public now: number,
    /** Real milliseconds after which user code that makes no progress is taken to hang. */
    readonly patience: number,
    /** Picks among the fibers that can run. Without it they run in order. */
    readonly dice: Dice | undefined
  ) {}

  unsafeCurrentTimeMillis(): number {
    return this.now
  }

  unsafeCurrentTimeNanos(): bigint {
    return BigInt(Math.floor(this.now)) * 1_000_000n
  }

  sleep(duration: Duration.Duration): Effect.Effect<void> {
    const millis = Duration.toMillis(duration)
    if (millis <= 0) return Effect.yieldNow()
    return Effect.withFiberRuntime((fiber) =>
      Effect.async((resume) => {
        const alarm = this.after(millis, () => resume(Effect.void), fiber)
        return Effect.sync(() => void this.#alarms.delete(alarm))
      })
    )
  }

  after(millis: number, ring: () => void, fiber?: object): Alarm {
    const alarm = { at: this.now + millis, ring, fiber }
    this.#alarms.add(alarm)
    return alarm
  }

  /** Runs an Effect, and every fiber that it starts, in this time. */
  govern<A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return Effect.zipRight(Effect.yieldNow(), effect).pipe(
      Effect.supervised(this.#jobs),
      Effect.withClock(this),
      Effect.withScheduler(Scheduler.make((task) => this.#schedule(task))),
      Effect.ensuring(Effect.sync(() => this.#stop()))
    )
  }

  /** Runs user code, and stands still while that waits for the real world. */
  allow<A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return Effect.withFiberRuntime((fiber) => {
      const job = this.#jobs.open(fiber)
      return work.pipe(
        Effect.withRuntimeFlagsPatch(watchingEffects),
        Effect.ensuring(Effect.sync(() => this.#jobs.close(job)))
      )
    })
  }

  #schedule(task: Scheduler.Task): void {
    this.#ready.push(task)
    if (this.#draining) return
    this.#draining = true
    void Promise.resolve().then(() => {
      const ready = this.#ready
      while (ready.length > 0) ready.splice(this.dice?.below(ready.length) ?? 0, 1)[0]?.()
      this.#draining = false
      this.#awaitLull()
    })
  }

  /** Settled Promises, and saves that the harness has put off to the next turn of the event loop, come first. */
  #awaitLull(): void {
    clearImmediate(this.#lull)
    clearTimeout(this.#lostPatience)
    if (!this.#stopped) this.#lull = setImmediate(() => this.#advance())
  }

  #advance(): void {
    const alarms = [...this.#alarms]
    const sleepers = new Set(alarms.map(({ fiber }) => fiber))
    const waiting = this.#jobs.waitingForWorld(sleepers)
    if (waiting.length > 0) {
      this.#lostPatience = setTimeout(() => {
        for (const job of waiting) this.#jobs.close(job)
        this.#awaitLull()
      }, this.patience)
      return
    }
    const at = Math.min(...alarms.map((alarm) => alarm.at))
    const next = alarms.find((alarm) => alarm.at === at && Number.isFinite(at))
    if (next === undefined || ++this.#wakings > MAX_WAKINGS) this.stuck.unsafeOpen()
    if (next === undefined) return
    this.#alarms.delete(next)
    this.now = at
    next.ring()
    this.#awaitLull()
  }

  #stop(): void {
    this.#stopped = true
    this.#awaitLull()
  }
}
