import { getHeapStatistics } from "node:v8"
import { ModelError } from "../contract/ModelError.js"

/** A character can take two bytes, and a text is copied when it is read. */
const HEAP_SHARE = 1 / 6

export type Evict = (error: ModelError) => void

/** The memory that responses share while they arrive. Past it the largest is ended, even one that has stalled. */
export class Room {
  readonly #sizes = new Map<Evict, number>()
  #total = 0

  constructor(readonly capacity: number) {}

  /** A response is known by the function that ends it. */
  take(evict: Evict, size: number): void {
    this.#total += size - (this.#sizes.get(evict) ?? 0)
    this.#sizes.set(evict, size)
    while (this.#total > this.capacity) {
      const [largest] = [...this.#sizes].reduce((most, next) => (next[1] > most[1] ? next : most))
      this.leave(largest)
      const message = `The responses under way passed the ${this.capacity} bytes that this process's heap has for them, and this was the largest`
      largest(new ModelError({ reason: "invalid_response", message, retryable: false }))
    }
  }

  leave(evict: Evict): void {
    this.#total -= this.#sizes.get(evict) ?? 0
    this.#sizes.delete(evict)
  }
}

/** One for the process, as the heap is. */
export const heapRoom: Room = new Room(Math.floor(getHeapStatistics().heap_size_limit * HEAP_SHARE))
