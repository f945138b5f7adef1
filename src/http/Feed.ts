import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { StampedDelta } from "../app/deltas.js"
import type { AgentEvent } from "../contract/AgentEvent.js"
import type { RunKey } from "../contract/Identity.js"
import type * as RunStore from "../store/RunStore.js"

/** A client that is this many deltas behind gets no more until it has caught up. */
const MAX_BACKLOG = 2_048

/** After one of these, what was streamed before it is of no more use. */
const ENDS_A_STEP = /^(model\.(completed|failed)|run\.)/

const parseDelta = Schema.decodeOption(Schema.parseJson(StampedDelta))

type Recorded = Pick<AgentEvent, "sequence" | "kind">

export const isDelta = (item: Recorded | StampedDelta): item is StampedDelta => "offset" in item

/** A run's events, with each delta in its place among them, though the two come by different ways. */
export class Feed {
  readonly #arrived = Effect.unsafeMakeLatch()
  /** Parsed later, since a run in this process calls the listener itself. */
  readonly #unparsed: Array<string> = []
  /** Deltas that came before the event which they follow. */
  readonly #early: Array<StampedDelta> = []

  /** Deltas are kept from here on. */
  listen(store: RunStore.Service, key: RunKey): Effect.Effect<void, never, Scope.Scope> {
    return store.listen(key, (text) => {
      if (this.#unparsed.length + this.#early.length >= MAX_BACKLOG) return
      this.#unparsed.push(text)
      this.#arrived.unsafeOpen()
    })
  }

  /**
   * Gives an Effect that waits for what comes next, and gives an empty list after the last event. `read` does the same
   * for the events alone.
   */
  follow<Event extends Recorded, E>(
    start: number,
    read: (after: number) => Effect.Effect<ReadonlyArray<Event>, E>
  ): Effect.Effect<Array<Event | StampedDelta>, E> {
    let [position, staleBefore] = [start, -1]
    let reading: Fiber.RuntimeFiber<ReadonlyArray<Event>, E> | undefined

    const interleave = (events: ReadonlyArray<Event>): Array<Event | StampedDelta> => {
      const deltas = this.#early
      for (const text of this.#unparsed.splice(0)) deltas.push(...Option.toArray(parseDelta(text)))
      const items: Array<Event | StampedDelta> = []
      let taken = 0
      const takeDue = (): void => {
        for (let delta = deltas[taken]; delta && delta.after <= position; delta = deltas[++taken]) {
          if (delta.after >= staleBefore) items.push(delta)
        }
      }
      for (const event of events) {
        takeDue()
        items.push(event)
        position = event.sequence
        if (ENDS_A_STEP.test(event.kind)) staleBefore = position
      }
      takeDue()
      deltas.splice(0, taken)
      return items
    }

    return Effect.gen(this, function* () {
      while (true) {
        if (reading === undefined) {
          reading = yield* Effect.fork(Effect.interruptible(read(position)))
          reading.addObserver(() => this.#arrived.unsafeOpen())
        }
        yield* this.#arrived.await
        this.#arrived.unsafeClose()
        const exit = reading.unsafePoll()
        const events = exit ? yield* exit : []
        if (exit) reading = undefined
        const items = interleave(events)
        if (exit || items.length > 0) return items
      }
    })
  }
}
