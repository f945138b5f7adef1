import type { AgentEvent } from "../contract/AgentEvent.js"
import type { Delta } from "../contract/Message.js"
import { MARGIN, type Redactors, redactText } from "./redaction.js"

/** The last end of a word that has a margin after it. Scripts without spaces have their own stops. */
const lastBreakIn = (text: string): number => {
  let end = text.length - MARGIN
  while (end > 0 && !/[\s、。，]/.test(text.charAt(end - 1))) end--
  return Math.max(end, 0)
}

/** Passes deltas on as they will be recorded. A secret may span several, so the end of the text is held back. */
export class RedactedDeltas {
  #kind: Delta["kind"] = "text.delta"
  #step: number | undefined
  #held = ""
  /** It grows while no cut is found, so that a long word is not read again for each of its pieces. */
  #nextTryAt = 0

  constructor(
    readonly redactors: Redactors,
    readonly emit: (delta: Delta) => void
  ) {}

  readonly add = ({ kind, text }: Delta): void => {
    if (kind !== this.#kind) this.#flush()
    this.#kind = kind
    this.#held += text
    const held = this.#held
    if (held.length < this.#nextTryAt) return
    const cut = lastBreakIn(held)
    const [head = "", rest = ""] = [held.slice(0, cut), held.slice(cut)].map((part) => redactText(this.redactors, part))
    if (cut > 0 && head + rest === redactText(this.redactors, held)) {
      this.emit({ kind, text: head })
      this.#held = held.slice(cut)
    }
    this.#nextTryAt = this.#held.length * 1.25
  }

  /** A response that broke off may end in half a secret, so what is held of it is dropped. */
  follow(events: ReadonlyArray<AgentEvent>): void {
    for (const { kind, data } of events) {
      const begins = kind === "model.started" && !data.nested
      const ends = (kind === "model.completed" || kind === "model.failed") && data.step === this.#step
      if (ends && kind === "model.failed") this.#held = ""
      // A provider may also speak outside its steps.
      if (begins || ends || kind === "run.paused" || kind === "run.completed") this.#flush()
      if (begins) this.#step = data.step
    }
  }

  #flush(): void {
    if (this.#held !== "") this.emit({ kind: this.#kind, text: redactText(this.redactors, this.#held) })
    this.#held = ""
    this.#nextTryAt = 0
  }
}
