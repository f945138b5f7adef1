import { Effect, Scheduler } from "effect"

export type Random = ReturnType<typeof seeded>

/** A 32-bit xorshift, with the seed mixed first so that neighbouring seeds share nothing. */
export const seeded = (seed: number) => {
  let state = Math.imul(seed ^ 0x9e3779b9, 0x85ebca6b) || 1
  const next = () => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return (Math.imul(state, 0x2c1b3c6d) >>> 0) / 2 ** 32
  }
  const below = (limit: number) => Math.floor(next() * limit)
  return {
    below,
    chance: (probability: number) => next() < probability,
    pick: <const A>(options: ReadonlyArray<A>) => options[below(options.length)] as A
  }
}

/** Runs ready fibers in an order that the seed decides, so that a seed replays exactly. */
export const shufflingScheduler = (random: Random) => {
  const ready: Array<Scheduler.Task> = []
  const whenIdle: Array<Scheduler.Task> = []
  let draining = false
  const drain = () => {
    while (ready.length + whenIdle.length > 0) (ready.splice(random.below(ready.length), 1)[0] ?? whenIdle.shift())?.()
    draining = false
  }
  const enqueue = (queue: Array<Scheduler.Task>) => (task: Scheduler.Task) => {
    queue.push(task)
    if (!draining) queueMicrotask(drain)
    draining = true
  }
  return {
    scheduler: Scheduler.make(enqueue(ready)),
    /** Waits until no other fiber can run. */
    idle: Effect.async<void>((resume) => enqueue(whenIdle)(() => resume(Effect.void)))
  }
}
