import type { Json, JsonObject } from "../../contract/Json.js"
import { asObjects, asText } from "../fields.js"
import { CLOSE, OPEN } from "../unopenedThinking.js"
import type { EmitDelta } from "../WireFormat.js"

const joinedText = (parts: Json | undefined): string =>
  asText(parts) ??
  asObjects(parts)
    .map((part) => asText(part.text) ?? "")
    .join("")

/** How many characters at the end of `text` could be the start of the closing tag. */
const partialCloseLength = (text: string): number => {
  const start = text.lastIndexOf("<")
  return start >= 0 && CLOSE.startsWith(text.slice(start)) ? text.length - start : 0
}

interface ContentReader {
  /** Takes a whole message, or one delta of it. */
  readonly take: (message: JsonObject) => void
  readonly end: () => void
}

/** Tells reasoning from visible text, in each of the forms that servers use for it. */
export const contentReader = (emit: EmitDelta): ContentReader => {
  // Only a tag that opens the text counts. One further on is something the model is talking about.
  let place: "start" | "thinking" | "text" = "start"
  let blank = ""
  let held = ""

  const takeText: (piece: string) => void = (piece) => {
    if (place === "text") return emit("text.delta", piece)
    const text = held + piece
    held = ""
    if (place === "thinking") {
      const close = text.indexOf(CLOSE)
      const end = close >= 0 ? close : text.length - partialCloseLength(text)
      emit("reasoning.delta", text.slice(0, end))
      if (close < 0) held = text.slice(end)
      else {
        place = "text"
        emit("text.delta", text.slice(close + CLOSE.length))
      }
      return
    }
    const opening = text.trimStart()
    if (opening.startsWith(OPEN)) {
      place = "thinking"
      takeText(opening.slice(OPEN.length))
    } else if (OPEN.startsWith(opening)) {
      blank += text.slice(0, text.length - opening.length)
      held = opening
    } else {
      place = "text"
      emit("text.delta", blank + text)
    }
  }

  return {
    take: (message) => {
      const reasoning = asText(message.reasoning_content) ?? asText(message.reasoning)
      if (reasoning !== undefined) emit("reasoning.delta", reasoning)
      if (typeof message.content === "string") return takeText(message.content)
      for (const part of asObjects(message.content)) {
        if (part.type === "thinking") emit("reasoning.delta", joinedText(part.thinking))
        else takeText(asText(part.text) ?? "")
      }
    },
    end: () => {
      if (place === "start") emit("text.delta", blank + held)
      if (place === "thinking") emit("reasoning.delta", held)
      blank = ""
      held = ""
    }
  }
}
