import type { Attachment } from "../../contract/Attachment.js"
import { type Message, type OutputPart, type TextPart, type ToolResultPart, textOf } from "../../contract/Message.js"
import { refuse } from "./wire.js"

/** An attachment from a URL, which may be a data URL. */
export const attachment = (type: Attachment["type"], url: string): Attachment => {
  const [, mediaType, data] = /^data:([^;]+);base64,(.*)$/s.exec(url) ?? []
  return mediaType === undefined ? { type, mediaType: "*/*", url } : { type, mediaType, data }
}

/** Rebuilds the portable prompt from a request, and refuses calls and results that do not pair. */
export class Dialogue {
  readonly #messages: Array<Message> = []
  readonly #open = new Map<string, string>()
  #parts: Array<OutputPart> = []
  #results: Array<ToolResultPart> = []

  #begin(message: Message): void {
    this.end()
    this.#messages.push(message)
  }

  system(content: string): void {
    this.#begin({ role: "system", content })
  }

  user(content: ReadonlyArray<TextPart | Attachment>): void {
    this.#begin({ role: "user", content })
  }

  /** Starts an assistant message. */
  assistant(): void {
    this.#parts = []
    this.#begin({ role: "assistant", content: this.#parts })
  }

  /** Adds to the assistant message, starting one if the last message is another's. */
  say(part: OutputPart): void {
    if (this.#messages.at(-1)?.role !== "assistant") this.assistant()
    if (part.type === "tool-call") {
      if (this.#open.has(part.id)) refuse(`Two calls have the id ${part.id}`)
      this.#open.set(part.id, part.name)
    }
    this.#parts.push(part)
  }

  result(id: string, content: ReadonlyArray<TextPart | Attachment>, failed: boolean): void {
    const text = textOf(content)
    const attachments = content.filter((part) => part.type !== "text")
    const name = this.#open.get(id) ?? refuse(`The result for ${id} answers no open call`)
    this.#open.delete(id)
    if (this.#messages.at(-1)?.role !== "tool") {
      this.#results = []
      this.#messages.push({ role: "tool", content: this.#results })
    }
    const result = failed
      ? ({ status: "failed", reason: text } as const)
      : ({ status: "completed", output: text, ...(attachments.length > 0 && { attachments }) } as const)
    this.#results.push({ type: "tool-result", id, name, result })
  }

  /** The prompt so far. No call may be left open. */
  end(): ReadonlyArray<Message> {
    for (const id of this.#open.keys()) refuse(`The call ${id} has no result directly after it`)
    return this.#messages
  }
}
