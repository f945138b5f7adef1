import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Supervisor from "effect/Supervisor"

/** The fibers of one piece of user code, watched to tell waiting for the world from waiting for the clock. */
export class Job extends Supervisor.AbstractSupervisor<void> {
  readonly value = Effect.void
  readonly #parents = new Map<object, object | undefined>()
  /** Those that wait for ever, or for their siblings. */
  readonly #idle = new Set<object>()

  constructor(root: object) {
    super()
    this.#parents.set(root, undefined)
  }

  override onStart<R>(_: Context.Context<R>, __: unknown, parent: Option.Option<object>, fiber: object): void {
    this.#parents.set(fiber, Option.getOrUndefined(parent))
    // `Effect.all` and its kin have a fiber that starts the others on their parent's behalf.
    const starter = Option.getOrUndefined(Fiber.getCurrentFiber())
    if (starter && Option.isSome(parent) && parent.value !== starter) this.#idle.add(starter)
  }

  override onEnd<A, E>(_: Exit.Exit<A, E>, fiber: object): void {
    this.#parents.delete(fiber)
  }

  override onEffect(fiber: object, effect: unknown): void {
    if (effect === Effect.never) this.#idle.add(fiber)
  }

  /** Asked while nothing can run. A fiber with children is taken to wait for those. */
  waitsForWorld(sleepers: ReadonlySet<object | undefined>): boolean {
    const parents = new Set(this.#parents.values())
    return [...this.#parents.keys()].some(
      (fiber) => !parents.has(fiber) && !sleepers.has(fiber) && !this.#idle.has(fiber)
    )
  }
}
