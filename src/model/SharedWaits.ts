import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { ModelError } from "../contract/ModelError.js"
import { MAX_RETRY_AFTER_MILLIS, type Model, type Single, singles } from "./Model.js"

/** So that one wrong header cannot close a model for a day. */
const MAX_WAIT_MILLIS = 10 * 60_000
/** After a wait, the number of calls that have been let go doubles at least this often. */
const MAX_DOUBLING_MILLIS = 500

interface Wait {
  readonly said: ModelError
  readonly until: number
  /** How long the number of calls that have been let go takes to double. */
  readonly doubling: number
  queued: number
}

/** What a call would be told if it were sent now. The request id and usage belong to another run, and are left out. */
const refusal = ({ said: { reason, status }, until }: Wait, now: number): ModelError =>
  new ModelError({
    reason,
    status,
    message: `The call was not sent: the server asked for a wait, of which ${Math.ceil((until - now) / 1_000)} s are left`,
    retryable: true,
    retryAfterMillis: until - now
  })

/** The waits that servers have asked for, shared by the runs on one Layer. Each model of a tree has its own. */
export class SharedWaits<R> {
  readonly #waits = new Map<Single<R>, Wait>()

  /** While this holds, a call need ask nothing else here. */
  get isEmpty(): boolean {
    return this.#waits.size === 0
  }

  note(model: Single<R>, said: ModelError, now: number): void {
    const millis = Math.min(said.retryAfterMillis ?? 0, MAX_WAIT_MILLIS)
    if (!said.retryable || millis <= 0 || now + millis <= (this.#waits.get(model)?.until ?? 0)) return
    this.#waits.set(model, {
      said,
      until: now + millis,
      doubling: Math.min(millis / 4, MAX_DOUBLING_MILLIS),
      queued: 0
    })
  }

  /** The wait that ends first, if every model of the tree has one. */
  #soonest(tree: Model<R>, now: number): Wait | undefined {
    let soonest: Wait | undefined
    for (const model of singles(tree)) {
      const wait = this.#waits.get(model)
      if (wait === undefined || wait.until <= now) return undefined
      if (soonest === undefined || wait.until < soonest.until) soonest = wait
    }
    return soonest
  }

  /** The first tree's refusal, if the other can be called sooner. */
  behind(first: Model<R>, other: Model<R>, now: number): ModelError | undefined {
    const wait = this.#soonest(first, now)
    return wait && wait.until > (this.#soonest(other, now)?.until ?? now) ? refusal(wait, now) : undefined
  }

  /** The refusal of a model whose wait is too long to hold a run for unasked. A retry schedule may still sit it out. */
  tooLong(model: Single<R>, now: number): ModelError | undefined {
    const wait = this.#waits.get(model)
    return wait && wait.until - now > MAX_RETRY_AFTER_MILLIS ? refusal(wait, now) : undefined
  }

  /** Ends when the model may be called. Calls go in order and ever faster, so a new refusal stops most of them. */
  turn(model: Single<R>): Effect.Effect<void> {
    return Effect.flatMap(Clock.currentTimeMillis, (now) => {
      const wait = this.#waits.get(model)
      if (wait === undefined) return Effect.void
      const left = Math.ceil(wait.until + wait.doubling * Math.log2(++wait.queued)) - now
      if (left > 0) {
        return Effect.flatMap(Effect.sleep(left), () =>
          this.#waits.get(model) === wait ? Effect.void : this.turn(model)
        )
      }
      // The first to find that its turn has long passed ends the queue.
      if (left < -wait.doubling) this.#waits.delete(model)
      return Effect.void
    })
  }
}
