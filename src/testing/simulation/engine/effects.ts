import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as HashSet from "effect/HashSet"
import * as Runtime from "effect/Runtime"
import { resultOf } from "../../../harness/owner/tools.js"
import { checkStart, type Start } from "../invariants/start.js"
import type { Boundary } from "../Plan.js"
import type { Process } from "./Process.js"
import { untried } from "./World.js"

interface Attempt extends Start {
  readonly rejects?: ReadonlyArray<string> | undefined
}

/** Work whose fiber has been told to stop already still runs until it first waits, as the world has seen it start. */
const begin = <A>(work: Effect.Effect<A, unknown>): Effect.Effect<Exit.Exit<A, unknown>> =>
  Effect.flatMap(Effect.runtime(), (runtime) => Fiber.interrupt(Runtime.runFork(runtime, Effect.interruptible(work))))

/** Runs one attempt at a call between its two boundaries, and notes what really came of it. */
export const attempt = <A>(
  process: Process,
  call: Attempt,
  work: Effect.Effect<A, unknown>
): Effect.Effect<A, unknown> =>
  // A request that has left the process cannot be called back.
  Effect.uninterruptibleMask((restore) =>
    Effect.gen(function* () {
      const { world } = process
      const { link, callId, tool, effect, key } = call
      const number = link.numberOf(callId)
      const label = link.labelOf(callId)
      const marks = [{ under: link.under, call: number, step: link.steps }]
      const cross = (boundary: Boundary, when: string) =>
        Effect.orElse(process.cross(boundary, marks, when), () => Effect.interrupt)
      const committed = process.committed.get(link) ?? 0
      yield* cross("before_effect", `before ${tool} runs`)
      const truth = world.calls.get(label) ?? untried(tool, key)
      world.calls.set(label, truth)
      link.started.add(number)
      truth.starts++
      checkStart(world, call, truth, committed)
      if (effect !== "read") {
        world.timeline.note("EFFECT", `${tool} runs${truth.starts > 1 ? " again, with the same key" : ""}`, label)
      }
      const { interruptors } = yield* Effect.descriptor
      const exit = yield* HashSet.size(interruptors) > 0 ? begin(work) : Effect.exit(restore(work))
      if (Exit.isSuccess(exit)) truth.returned++
      else if (resultOf(exit, world.setting.env.limits, call.rejects).status === "failed") truth.rejected++
      if (Exit.isSuccess(exit) && world.jobs.has(label)) yield* restore(process.bystanders.jobStarted(link, callId))
      if (!Exit.isInterrupted(exit)) yield* restore(cross("after_effect", `after ${tool} has run`))
      return yield* exit
    })
  )
