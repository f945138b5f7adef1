import { Clock, Context, Effect } from "effect"
import { type RunStore, StoreError } from "effect-harness"
import type { Rules } from "./scenario.js"
import type { Boundary, World } from "./World.js"

export const LEASE = 30_000
const FREEZE = 2 * LEASE

const broken = Effect.fail(new StoreError({ operation: "append", message: "injected" }))

/** One operating-system process. Once it has crashed it can touch nothing, whatever its finalizers try. */
export const makeProcess = (world: World, rules: Rules) => {
  let frozenUntil = 0
  const unlessDead = Effect.suspend(() => (process.alive ? Effect.void : broken))
  const awake = Effect.flatMap(Clock.currentTimeMillis, (now) =>
    Effect.zipRight(now < frozenUntil ? Effect.sleep(frozenUntil - now) : Effect.yieldNow(), unlessDead)
  )
  const cross = (boundary: Boundary): Effect.Effect<void, StoreError> =>
    Effect.flatMap(Effect.zipRight(awake, Clock.currentTimeMillis), (now) => {
      const fault = world.cross(boundary)
      if (fault === undefined) return Effect.void
      if (fault === "freeze") frozenUntil = now + FREEZE
      if (fault === "crash") {
        process.alive = false
        process.death.unsafeOpen()
      }
      return fault === "freeze" ? awake : broken
    })
  const store: RunStore.Service = {
    ...world.store,
    append: (append) =>
      cross("before_append").pipe(
        Effect.zipRight(world.store.append(append)),
        Effect.tap(() => {
          process.committedAt = world.now()
          return cross("after_append")
        })
      ),
    load: (run, from) => Effect.zipRight(awake, world.store.load(run, from)),
    renewLease: (run, owner, until) => Effect.zipRight(awake, world.store.renewLease(run, owner, until))
  }
  const process = { world, rules, store, cross, alive: true, committedAt: 0, death: Effect.unsafeMakeLatch(false) }
  return process
}

export class Process extends Context.Tag("Process")<Process, ReturnType<typeof makeProcess>>() {}
