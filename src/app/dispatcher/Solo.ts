import type { RunKey } from "../../contract/Identity.js"
import { nameOf } from "./rows.js"

/**
 * Lets one suspect at a time do what may stop the process, so that only the guilty one is blamed again. Runs that are
 * only in doubt go together, but never beside a suspect. A run that is turned away is woken when its turn has come.
 */
export class Solo {
  readonly #waiting = new Map<string, RunKey>()
  #holder: string | undefined
  readonly #heldBack = new Map<string, RunKey>()
  readonly #invited = new Set<string>()
  readonly #together = new Set<string>()

  constructor(readonly wake: (key: RunKey) => void) {}

  /** For a suspect. */
  enter(key: RunKey): boolean {
    const name = nameOf(key)
    this.#together.delete(name)
    if (this.#together.size === 0) this.#holder ??= name
    if (this.#holder !== name) {
      this.#waiting.set(name, key)
      return false
    }
    this.#waiting.delete(name)
    this.#invited.clear()
    return true
  }

  /** For a run in doubt. Newcomers wait behind a waiting suspect, or a steady flow of them would starve it. */
  join(key: RunKey): boolean {
    const name = nameOf(key)
    const isNext = this.#invited.delete(name) || this.#together.has(name) || this.#waiting.size === 0
    const mayJoin = isNext && this.#holder === undefined
    if (mayJoin) this.#together.add(name)
    else this.#heldBack.set(name, key)
    return mayJoin
  }

  leave(key: RunKey): void {
    const name = nameOf(key)
    if (this.#holder === name) {
      this.#holder = undefined
      if (this.#heldBack.size > 0) this.#invite()
      else this.callNext()
    } else if (this.#together.delete(name)) this.callNext()
  }

  /** The one that is called may no longer need its turn, so this is also done at intervals. */
  callNext(): void {
    if (this.#holder !== undefined) return
    const [next] = this.#waiting
    if (next === undefined) this.#invite()
    else if (this.#together.size === 0) {
      this.#waiting.delete(next[0])
      this.wake(next[1])
    }
  }

  #invite(): void {
    for (const [name, key] of this.#heldBack) {
      this.#invited.add(name)
      this.wake(key)
    }
    this.#heldBack.clear()
  }
}
