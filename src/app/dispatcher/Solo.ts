import type { RunKey } from "../../contract/Identity.js"
import { nameOf } from "./rows.js"

/** Lets one run at a time do what may stop the process, so that only the guilty one is blamed again. */
export class Solo {
  readonly #waiting = new Map<string, RunKey>()
  #holder: string | undefined

  constructor(readonly wake: (key: RunKey) => void) {}

  /** A run that is turned away is woken when its turn has come. */
  enter(key: RunKey): boolean {
    const name = nameOf(key)
    this.#holder ??= name
    if (this.#holder === name) this.#waiting.delete(name)
    else this.#waiting.set(name, key)
    return this.#holder === name
  }

  leave(key: RunKey): void {
    if (this.#holder !== nameOf(key)) return
    this.#holder = undefined
    this.callNext()
  }

  /** The one that is called may no longer need its turn, so this is also done at intervals. */
  callNext(): void {
    const [next] = this.#waiting
    if (this.#holder !== undefined || next === undefined) return
    this.#waiting.delete(next[0])
    this.wake(next[1])
  }
}
