import * as Effect from "effect/Effect"

export type InOrder = <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

/**
 * Runs so many at once, first come first served. Effect's Semaphore wakes every waiter at each release, and those that
 * lose wait again one frame deeper, so a long line costs the square of its length in time and heap.
 */
export const inOrder = (atOnce: number): InOrder => {
  let free = atOnce
  const waiting = new Set<Effect.Latch>()
  const join = Effect.sync(() => {
    const turn = Effect.unsafeMakeLatch(free > 0)
    if (free > 0) free--
    else waiting.add(turn)
    return turn
  })
  const leave = (turn: Effect.Latch): void => {
    if (waiting.delete(turn)) return
    const [next] = waiting
    if (next && waiting.delete(next)) next.unsafeOpen()
    else free++
  }
  return (work) =>
    Effect.acquireUseRelease(
      join,
      (turn) => turn.whenOpen(work),
      (turn) => Effect.sync(() => leave(turn))
    )
}
