import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Supervisor from "effect/Supervisor"

/** The fibers of one piece of user code. */
interface Job {
  readonly parents: Map<object, object | undefined>
  /** Those that wait for ever, or for their siblings. */
  readonly idle: Set<object>
}

/**
 * Watches user code, to tell waiting for the world from waiting for the clock. One serves a whole simulation, since
 * changing a fiber's Supervisor costs more than most of the work that it would watch.
 */
export class Jobs extends Supervisor.AbstractSupervisor<void> {
  readonly value = Effect.void
  readonly #open = new Set<Job>()

  open(root: object): Job {
    const job: Job = { parents: new Map([[root, undefined]]), idle: new Set() }
    this.#open.add(job)
    return job
  }

  close(job: Job): void {
    this.#open.delete(job)
  }

  override onStart<R>(_: Context.Context<R>, __: unknown, forkedBy: Option.Option<object>, fiber: object): void {
    const parent = Option.getOrUndefined(forkedBy)
    const starter = Option.getOrUndefined(Fiber.getCurrentFiber())
    const origin = parent ?? starter
    for (const { parents, idle } of this.#open) {
      if (!origin || !parents.has(origin)) continue
      parents.set(fiber, parent)
      // `Effect.all` and its kin have a fiber that starts the others on their parent's behalf.
      if (starter && parent && parent !== starter) idle.add(starter)
    }
  }

  override onEnd<A, E>(_: Exit.Exit<A, E>, fiber: object): void {
    for (const { parents } of this.#open) parents.delete(fiber)
  }

  override onEffect(fiber: object, effect: unknown): void {
    if (effect !== Effect.never) return
    for (const { parents, idle } of this.#open) if (parents.has(fiber)) idle.add(fiber)
  }

  /** Asked while nothing can run. A fiber with children is taken to wait for those. */
  waitingForWorld(sleepers: ReadonlySet<object | undefined>): Array<Job> {
    return [...this.#open].filter(({ parents, idle }) => {
      const withChildren = new Set(parents.values())
      return [...parents.keys()].some((one) => !withChildren.has(one) && !sleepers.has(one) && !idle.has(one))
    })
  }
}
