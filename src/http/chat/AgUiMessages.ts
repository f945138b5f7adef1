import * as Predicate from "effect/Predicate"

/** A stream may stay open for long, so a larger history is not kept. */
const MAX_HISTORY_BYTES = 256 * 1024

interface Message {
  readonly id: string
  readonly role: string
  readonly content?: unknown
  readonly toolCallId?: string
  readonly toolCalls?: ReadonlyArray<object> | undefined
}

const merge = (messages: Map<string, Message>, more: Message): void => {
  const had = messages.get(more.id)
  const toolCalls = more.toolCalls ? [had?.toolCalls ?? [], more.toolCalls].flat() : had?.toolCalls
  messages.set(more.id, { ...had, ...more, toolCalls })
}

/** The client's messages as they now stand. A snapshot has to hold them all, since the client drops the others. */
export class AgUiMessages {
  /** As bytes, which are not on the heap. It only ever goes back to the client. */
  readonly #history: Buffer | undefined
  readonly #written = new Map<string, Message>()

  constructor(history: ReadonlyArray<unknown>) {
    const bytes = Buffer.from(JSON.stringify(history.filter(Predicate.isRecord)))
    this.#history = bytes.length <= MAX_HISTORY_BYTES ? bytes : undefined
  }

  /** Calls are added to those that the message has. Other fields are replaced. */
  write(message: Message): void {
    if (this.#history) merge(this.#written, message)
  }

  /** Nothing, where the history was not kept. */
  snapshot(): Array<Message> | undefined {
    if (this.#history === undefined) return undefined
    const history: Array<Message> = JSON.parse(this.#history.toString())
    const all = new Map(history.map((message) => [message.id, message]))
    for (const message of this.#written.values()) merge(all, message)
    return [...all.values()].filter(({ role, content, toolCalls }) => role !== "assistant" || content || toolCalls)
  }
}
