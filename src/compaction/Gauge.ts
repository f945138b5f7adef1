import { messagesTokens } from "../contract/estimate.js"
import type { Message } from "../contract/Message.js"
import { densityOf, sizesOf } from "./sizes.js"

/** Follows the size of the prompt while one provider stream is open. */
export class Gauge {
  #messageTokens: number
  #hasGrown = false

  constructor(
    readonly maxTokens: number,
    readonly overhead: number,
    public density: number,
    transcript: ReadonlyArray<Message>,
    /** Set where open calls kept a summary from being brought up to date. */
    readonly lacksSummary: boolean
  ) {
    this.#messageTokens = messagesTokens(transcript)
  }

  /** Takes the server's count of the prompt as it stands. */
  count(inputTokens: number): void {
    this.density = densityOf(inputTokens, this.overhead + this.#messageTokens)
  }

  add(message: Message): void {
    this.#messageTokens += messagesTokens([message])
    this.#hasGrown = true
  }

  /** What a stream was opened with is as small as it can be made, so reopening never goes round in a circle. */
  get isOverfull(): boolean {
    const { space } = sizesOf(this.maxTokens, this.overhead, this.density)
    return this.#hasGrown && (this.lacksSummary || this.#messageTokens > space)
  }
}
