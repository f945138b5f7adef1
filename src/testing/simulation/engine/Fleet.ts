import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Predicate from "effect/Predicate"
import * as Runtime from "effect/Runtime"
import { describeError } from "../../../contract/describe.js"
import { VerifiedRuns } from "../../../harness/journal/VerifiedRuns.js"
import { serviceOf } from "../../../harness/layer.js"
import type { Service as Harness } from "../../../harness/Service.js"
import { Lines } from "../../../quotas/Lines.js"
import { type Bystanders, InjectedDefect, Process } from "./Process.js"
import type { World } from "./World.js"

/** What faults and races lead to. Anything else is the plan's mistake, the agent's or the harness's. */
const expectedErrors = ["StoreError", "OwnershipLost", "RunBusy", "RunNotFound", "DecisionRefused"]

const isExpected = (error: unknown): boolean =>
  error instanceof InjectedDefect || expectedErrors.some((tag) => Predicate.isTagged(error, tag))

type Operation = (harness: Harness, process: Process) => Effect.Effect<unknown, unknown>

/** The processes around one run. Each operation gets a new one. */
export class Fleet {
  /** Set by an error that no further try would mend. */
  broken = false
  readonly #live = new Set<Process>()

  constructor(
    readonly world: World,
    readonly runtime: Runtime.Runtime<never>,
    readonly bystanders: Bystanders
  ) {}

  start(operation: Operation): Process {
    const { world } = this
    const process = new Process(world, this.bystanders)
    const harness = serviceOf({
      ...world.setting.env,
      store: process.store,
      verified: new VerifiedRuns(),
      quotaLines: new Lines()
    })
    this.#live.add(process)
    process.fiber = Runtime.runFork(
      this.runtime,
      Effect.flatMap(Effect.yieldNow(), () => operation(harness, process))
    )
    process.fiber.addObserver((exit) => {
      this.#live.delete(process)
      process.away.unsafeOpen()
      if (Exit.isSuccess(exit) || !process.alive) return
      for (const error of [...Cause.failures(exit.cause), ...Cause.defects(exit.cause)]) {
        this.broken ||= !isExpected(error)
        world.demand(isExpected(error), `the run cannot go on: ${describeError(error)}`)
      }
    })
    return process
  }

  get isIdle(): boolean {
    return this.#live.size === 0
  }

  /** Waits until each process has finished, died or frozen. */
  readonly quiet: Effect.Effect<void> = Effect.suspend(() =>
    Effect.forEach([...this.#live], ({ away }) => away.await, { discard: true })
  )

  /** Waits for the frozen ones too. */
  readonly gone: Effect.Effect<void> = Effect.suspend(() => {
    const [first] = this.#live
    return first?.fiber ? Effect.zipRight(Fiber.await(first.fiber), this.gone) : Effect.void
  })

  readonly stop: Effect.Effect<void> = Effect.suspend(() =>
    Fiber.interruptAll([...this.#live].flatMap(({ fiber }) => fiber ?? []))
  )
}
