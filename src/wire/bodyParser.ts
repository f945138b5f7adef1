import { createParser, type EventSourceMessage } from "eventsource-parser"
import { MAX_ERROR_LENGTH } from "./errorBody.js"
import { modelError, ServerFault } from "./errors.js"
import { parseJson } from "./fields.js"
import { keepingArgumentText } from "./numbers.js"
import type { Reply } from "./Reply.js"

/** An unfinished event is held line by line, and a short line costs far more than its characters. */
const LINE_OVERHEAD = 32

const linesIn = (text: string): number => {
  let lines = 0
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) lines++
  return lines
}

export interface BodyParser {
  readonly feed: (text: string) => void
  readonly end: () => void
}

const wholeBody = (reply: Reply, status: number): BodyParser => {
  let body = ""
  return {
    feed: (text) => {
      body += text
      if (status >= 300 && body.length > MAX_ERROR_LENGTH)
        throw new ServerFault(body.slice(0, MAX_ERROR_LENGTH), status)
    },
    end: () => {
      const json = parseJson(keepingArgumentText(body))
      if (status >= 300) throw new ServerFault(json ?? body, status)
      if (json === undefined) {
        throw modelError("invalid_response", `The response is neither JSON nor an event stream: ${body}`)
      }
      reply.takeBody(json)
    }
  }
}

const eventStream = (reply: Reply, onTaken: () => void): BodyParser => {
  let ended = false
  const onEvent = ({ event, data }: EventSourceMessage) => {
    if (reply.closed) return
    if (data.startsWith("[DONE]")) return reply.close()
    const json = parseJson(keepingArgumentText(data))
    reply.takeEvent(json ?? data)
    onTaken()
    if (event === "error") throw new ServerFault(json ?? data)
    // Other text is a keep-alive. Skipping broken JSON would lose part of the answer unnoticed.
    if (json === undefined && data.trimStart().startsWith("{")) {
      throw ended
        ? modelError("truncated", "The stream ended in the middle of an event")
        : modelError("invalid_response", "An event of the stream is not valid JSON")
    }
  }
  const parser = createParser({ onEvent })
  return {
    feed: parser.feed,
    end: () => {
      ended = true
      // Some servers leave out the blank line after their last event.
      parser.feed("\n\n")
    }
  }
}

/** Reads the text of an HTTP body into a reply. Content types are often wrong, so the first character decides. */
export const bodyParser = (reply: Reply, status: number): BodyParser => {
  let parser = status >= 300 ? wholeBody(reply, status) : undefined
  let sinceEvent = 0
  const onTaken = (): void => {
    sinceEvent = 0
  }
  return {
    feed: (text) => {
      sinceEvent += text.length
      if (parser === undefined) {
        const first = text.trimStart()[0]
        // An event stream opens with a comment, or with data, event, id or retry.
        if (first) parser = ":deir".includes(first) ? eventStream(reply, onTaken) : wholeBody(reply, status)
      }
      parser?.feed(text)
      if (sinceEvent > 0) sinceEvent += LINE_OVERHEAD * linesIn(text)
      reply.size.hold(sinceEvent)
    },
    end: () => parser?.end()
  }
}
