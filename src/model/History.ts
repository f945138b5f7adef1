import type { Message, OutputPart } from "../contract/Message.js"

const portable = (part: OutputPart): ReadonlyArray<OutputPart> => {
  if (part.type === "reasoning" || part.type === "native") return []
  if (part.type === "tool-call" ? part.native !== undefined : part.text === "") return []
  const { extensions: _, ...rest } = part
  return [rest]
}

/** A message as `origin` may see it, or nothing if none of it is left. */
const adapt = (message: Message, before: Message | undefined, origin: string): Message | undefined => {
  if (message.role === "assistant" && message.origin !== origin) {
    const { extensions: _, ...rest } = message
    const content = message.content.flatMap(portable)
    return content.length === 0 ? undefined : { ...rest, content }
  }
  if (message.role === "tool" && before?.role === "assistant" && before.origin !== origin) {
    const calls = before.content.filter((part) => part.type === "tool-call")
    const content = message.content.filter((_, index) => calls[index]?.native === undefined)
    return content.length === 0 ? undefined : { ...message, content }
  }
  return message
}

/** The conversation, and the one place that adapts it to a provider. Each message is adapted once for each. */
export class History {
  readonly #messages: Array<Message>
  readonly #prompts = new Map<string, { readonly messages: Array<Message>; adapted: number }>()

  constructor(instructions: string, transcript: ReadonlyArray<Message>) {
    this.#messages = instructions === "" ? [...transcript] : [{ role: "system", content: instructions }, ...transcript]
  }

  get last(): Message | undefined {
    return this.#messages.at(-1)
  }

  /** How many responses in a row have come since the last task or result. */
  get trailingResponses(): number {
    return this.#messages.length - 1 - this.#messages.findLastIndex((message) => message.role !== "assistant")
  }

  add(message: Message): void {
    this.#messages.push(message)
  }

  promptFor(origin: string): ReadonlyArray<Message> {
    const prompt = this.#prompts.get(origin) ?? { messages: [], adapted: 0 }
    this.#prompts.set(origin, prompt)
    for (const message of this.#messages.slice(prompt.adapted)) {
      const adapted = adapt(message, this.#messages[prompt.adapted - 1], origin)
      if (adapted !== undefined) prompt.messages.push(adapted)
      prompt.adapted++
    }
    return prompt.messages.slice()
  }
}
