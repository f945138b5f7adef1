import { setImmediate } from "node:timers/promises"
import { Cause, Effect, Layer, TestClock, TestContext } from "effect"
import { Harness, RunStore } from "effect-harness"
import { checkInvariants } from "./invariants.js"
import { operate } from "./operator.js"
import { seeded, shufflingScheduler } from "./random.js"
import { planScenario } from "./scenario.js"
import { harnessOver } from "./spawn.js"
import { type FaultKind, faultKinds, fits, World } from "./World.js"

/** It replays exactly: the seed fixes the scenario, the people's answers and the order of fibers. */
export interface Schedule {
  readonly seed: number
  /** By the index of the boundary at which each strikes. */
  readonly faults: ReadonlyArray<readonly [number, FaultKind]>
}

export type Sabotage = (store: RunStore.Service) => RunStore.Service

export const simulate = (schedule: Schedule, sabotage: Sabotage = (store) => store) => {
  const { scheduler, idle } = shufflingScheduler(seeded(-schedule.seed))
  return Effect.gen(function* () {
    // TestClock waits in real time for fibers to settle. The scheduler knows at once.
    Object.assign(yield* TestClock.testClock(), { awaitSuspended: () => idle, warningStart: () => Effect.void })
    const random = seeded(schedule.seed)
    const world = new World(planScenario(random), new Map(schedule.faults), sabotage(yield* RunStore.RunStore))
    const journal = yield* operate(world, random).pipe(
      Effect.zipRight(checkInvariants(world)),
      Effect.provideService(Harness.Harness, harnessOver(world.store)),
      Effect.raceFirst(Effect.zipRight(TestClock.adjust("1 day"), Effect.dieMessage("it never ended"))),
      Effect.catchAllCause((cause) =>
        Effect.as(
          Effect.sync(() => world.violations.push(Cause.pretty(cause))),
          []
        )
      )
    )
    return { schedule, journal, boundaries: world.boundaries, violations: world.violations }
  }).pipe(Effect.provide(Layer.merge(RunStore.layerMemory, TestContext.TestContext)), Effect.withScheduler(scheduler))
}

/** Every fault at every boundary of a scenario. In one schedule of four, more faults strike during the recovery. */
const schedulesOf = (seed: number) =>
  Effect.map(simulate({ seed, faults: [] }), ({ boundaries }) => {
    const random = seeded(seed + 0x10000)
    const later = (after: number) =>
      Array.from(
        { length: random.chance(0.25) ? 4 : 0 },
        () => [after + 1 + random.below(12), random.pick(faultKinds)] as const
      )
    const faulty = boundaries.flatMap((boundary, index) =>
      faultKinds
        .filter((fault) => fits(fault, boundary))
        .map((fault): Schedule => ({ seed, faults: [[index, fault], ...later(index)] }))
    )
    return [{ seed, faults: [] }, ...faulty]
  })

/** Runs whole scenarios, from a first seed on, until that many schedules have run or a failure holds `until`. */
export const explore = async (options: {
  firstSeed: number
  schedules: number
  sabotage?: Sabotage
  until?: string
}) => {
  const eventKinds = new Set<string>()
  const failures: Array<string> = []
  let ran = 0
  for (let seed = options.firstSeed; ran < options.schedules; seed++) {
    for (const schedule of await Effect.runPromise(schedulesOf(seed))) {
      const { journal, violations } = await Effect.runPromise(simulate(schedule, options.sabotage))
      ran++
      for (const { kind } of journal) eventKinds.add(kind)
      if (violations.length > 0) failures.push(`SCHEDULE='${JSON.stringify(schedule)}': ${violations.join("; ")}`)
      if (failures.at(-1)?.includes(options.until ?? "")) return { ran, eventKinds, failures }
      // A schedule never leaves the microtask queue, and the test runner needs a turn now and then.
      await setImmediate()
    }
  }
  return { ran, eventKinds, failures }
}
