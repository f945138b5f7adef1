import { type Answer, labelOf } from "../Plan.js"

type Kind = "verdict" | "resolution" | "reply"
export type AnswerOf<K extends Kind> = Extract<Answer, Record<K, unknown>>

/** Deals the plan's answers out to the entries that wait. */
export class Answers {
  readonly #unused: Array<Answer>
  /** By pending id, so that an answer which a crash has lost is given again. */
  readonly #dealt = new Map<string, Array<Answer>>()

  constructor(answers: ReadonlyArray<Answer>) {
    this.#unused = [...answers]
  }

  /** The next that is about this call, and before it any tries by single people. */
  to<K extends Kind>(pendingId: string, label: string, kind: K): Array<AnswerOf<K>> {
    const isOfKind = (answer: Answer): answer is AnswerOf<K> => kind in answer
    if (!this.#dealt.has(pendingId)) {
      const about = this.#unused.filter((answer) => labelOf(answer.under, answer.call) === label && isOfKind(answer))
      const last = about.findIndex((answer) => !("by" in answer && answer.by))
      const dealt = last === -1 ? about : about.slice(0, last + 1)
      for (const answer of dealt) this.#unused.splice(this.#unused.indexOf(answer), 1)
      this.#dealt.set(pendingId, dealt)
    }
    return (this.#dealt.get(pendingId) ?? []).filter(isOfKind)
  }
}
