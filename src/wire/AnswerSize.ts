import type { Json, JsonObject } from "../contract/Json.js"
import { ModelError } from "../contract/ModelError.js"
import { type Evict, heapRoom } from "./Room.js"

/** The harness's default, for an adapter that is called without one. */
const DEFAULT_MAX_EVENT_BYTES = 32 * 1024 * 1024
/** For what is counted here and never recorded. The harness holds a finished answer to its limit exactly. */
const ALLOWANCE = 8 * 1024 * 1024
/** What an object or a piece of text costs beyond its characters, so that a flood of empty ones ends too. */
const OVERHEAD = 16
/** Responses repeats what it has streamed, in up to this many later events. */
const REPEATS = 4
/** So much of a response is its own, so that an ordinary one is never ended for what others hold. */
const UNSHARED = 1024 * 1024

/** About how much memory a value takes. */
export const sizeOf = (value: Json | undefined): number => {
  let size = 0
  const rest = [value]
  while (rest.length > 0) {
    const next = rest.pop()
    if (typeof next === "string") size += next.length + 1
    else if (typeof next !== "object" || next === null) size += 2
    else {
      size += OVERHEAD
      if (Array.isArray(next)) for (const member of next) rest.push(member)
      else {
        for (const key in next) {
          size += key.length
          rest.push((next as JsonObject)[key])
        }
      }
    }
  }
  return size
}

/**
 * Ends a response that has no end. Bytes on the wire would not do: in a long and honest stream, nearly all of them are
 * the envelopes around its tokens. Each method throws once the response is too large.
 */
export class AnswerSize {
  #kept = 0
  #skipped = 0
  #evict: Evict | undefined

  constructor(readonly maxEventBytes: number = DEFAULT_MAX_EVENT_BYTES) {}

  /** Until `release`, the response also counts against the heap. `evict` is called if it has to make way. */
  share(evict: Evict): void {
    this.#evict = evict
  }

  release(): void {
    if (this.#evict) heapRoom.leave(this.#evict)
    this.#evict = undefined
  }

  /** Counts a piece of the answer. */
  keep(size: number): void {
    this.#kept += size + OVERHEAD
    this.#check(this.#kept)
    this.#occupy(this.#kept)
  }

  /** Counts something that adds nothing to the answer, such as an unknown event. */
  skip(size: number): void {
    this.#skipped += size + OVERHEAD
    this.#check(this.#skipped - REPEATS * this.#kept)
  }

  /** Checks what is held in one piece, such as a body or an event that is still arriving. */
  hold(size: number): void {
    this.#check(size)
    this.#occupy(this.#kept + size)
  }

  #occupy(size: number): void {
    if (size > UNSHARED && this.#evict) heapRoom.take(this.#evict, size - UNSHARED)
  }

  #check(size: number): void {
    if (size <= this.maxEventBytes + ALLOWANCE) return
    const message = `The response had not ended when it passed maxEventBytes (${this.maxEventBytes})`
    // Another attempt could cost as much again.
    throw new ModelError({ reason: "invalid_response", message, retryable: false })
  }
}
