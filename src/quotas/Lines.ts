import * as Effect from "effect/Effect"
import { type InOrder, inOrder } from "../contract/inOrder.js"

/** How often the first in a line looks for what other processes have released, or for a reservation that has lapsed. */
const POLL_MILLIS = 250

interface Line {
  readonly turn: InOrder
  readonly changed: Effect.Latch
  length: number
}

/** The runs of one process that wait for room on a counter. Only the first of a line reads the store. */
export class Lines {
  readonly #lines = new Map<string, Line>()

  /** Says that this process has changed a counter. */
  changed(tenantId: string, counter: string): void {
    this.#lines.get(`${tenantId}\n${counter}`)?.changed.unsafeOpen()
  }

  waitUntil<A>(
    tenantId: string,
    counter: string,
    read: Effect.Effect<A>,
    isReady: (value: A) => boolean
  ): Effect.Effect<A> {
    const name = `${tenantId}\n${counter}`
    const join = (): Line => {
      const line = this.#lines.get(name) ?? {
        turn: inOrder(1),
        changed: Effect.unsafeMakeLatch(),
        length: 0
      }
      this.#lines.set(name, line)
      line.length++
      return line
    }
    const watch = (line: Line): Effect.Effect<A> =>
      Effect.flatMap(Effect.zipRight(line.changed.close, read), (value) =>
        isReady(value)
          ? Effect.succeed(value)
          : Effect.zipRight(Effect.raceFirst(line.changed.await, Effect.sleep(POLL_MILLIS)), watch(line))
      )
    return Effect.acquireUseRelease(
      Effect.sync(join),
      (line) => line.turn(watch(line)),
      (line) => Effect.sync(() => --line.length === 0 && this.#lines.delete(name))
    )
  }
}
