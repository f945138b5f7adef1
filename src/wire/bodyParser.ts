import { createParser, type EventSourceMessage } from "eventsource-parser"
import { modelError, ServerFault } from "./errors.js"
import { parseJson } from "./fields.js"
import { keepingArgumentText } from "./numbers.js"
import type { Reply } from "./Reply.js"

/** The most characters in one JSON body or one event. */
const MAX_LENGTH = 64 * 1024 * 1024

export interface BodyParser {
  readonly feed: (text: string) => void
  readonly end: () => void
}

const tooLong = () => modelError("invalid_response", `The response holds over ${MAX_LENGTH} characters in one piece`)

const wholeBody = (reply: Reply, status: number): BodyParser => {
  let body = ""
  return {
    feed: (text) => {
      body += text
      if (body.length > MAX_LENGTH) throw tooLong()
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

const eventStream = (reply: Reply): BodyParser => {
  let ended = false
  const onEvent = ({ event, data }: EventSourceMessage) => {
    if (reply.closed) return
    if (data.startsWith("[DONE]")) return reply.close()
    const json = parseJson(keepingArgumentText(data))
    reply.takeEvent(json)
    if (event === "error") throw new ServerFault(json ?? data)
    // Other text is a keep-alive. Skipping broken JSON would lose part of the answer unnoticed.
    if (json === undefined && data.trimStart().startsWith("{")) {
      throw ended
        ? modelError("truncated", "The stream ended in the middle of an event")
        : modelError("invalid_response", "An event of the stream is not valid JSON")
    }
  }
  const parser = createParser({
    onEvent,
    maxBufferSize: MAX_LENGTH,
    onError: (error) => {
      if (error.type === "max-buffer-size-exceeded") throw tooLong()
    }
  })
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
  return {
    feed: (text) => {
      if (parser === undefined) {
        const first = text.trimStart()[0]
        if (first === undefined) return
        // An event stream opens with a comment, or with data, event, id or retry.
        parser = ":deir".includes(first) ? eventStream(reply) : wholeBody(reply, status)
      }
      parser.feed(text)
    },
    end: () => parser?.end()
  }
}
