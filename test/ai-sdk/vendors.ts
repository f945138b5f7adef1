// Loopback servers for Gemini and Bedrock, which the AI SDK's real providers talk to.
import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { crc32 } from "node:zlib"
import { listenForTest } from "../support/loopback.js"

export type Answer = { readonly status?: number; readonly headers?: Record<string, string>; readonly body: Buffer }

/** Gives the answers in order, and keeps each request's body. */
export const serve = async (...answers: Array<Answer>) => {
  const requests: Array<Record<string, unknown>> = []
  const server = createServer(async (request, response) => {
    const { status = 200, headers, body } = answers[requests.push((await json(request)) as never) - 1] ?? refusal(400)
    response.writeHead(status, headers).end(body)
  })
  return { baseURL: await listenForTest(server), requests }
}

export const refusal = (status: number, message = "No", headers: Record<string, string> = {}): Answer => ({
  status,
  headers: { "content-type": "application/json", ...headers },
  body: Buffer.from(JSON.stringify({ error: { code: status, message, status: "ERROR" } }))
})

/** One event for each part. With no `finishReason`, the stream just stops. */
export const gemini = (parts: ReadonlyArray<object>, finishReason?: string): Answer => {
  const usageMetadata = { promptTokenCount: 1000, candidatesTokenCount: 60, thoughtsTokenCount: 40 }
  const events = parts.map((part, index) => {
    const last = index === parts.length - 1 && finishReason !== undefined
    const candidates = [{ content: { role: "model", parts: [part] }, ...(last && { finishReason }) }]
    return `data: ${JSON.stringify({ candidates, ...(last && { usageMetadata }) })}\r\n\r\n`
  })
  return { headers: { "content-type": "text/event-stream" }, body: Buffer.from(events.join("")) }
}

const uint = (value: number, bytes = 4): Buffer => Buffer.from(value.toString(16).padStart(2 * bytes, "0"), "hex")
const checked = (...parts: Array<Buffer>): Buffer => Buffer.concat([...parts, uint(crc32(Buffer.concat(parts)))])

/** AWS's binary event stream. */
export const bedrock = (...events: Array<readonly [string, object]>): Answer => {
  const frames = events.map(([type, payload]) => {
    const headers = Buffer.concat(
      Object.entries({ ":message-type": "event", ":event-type": type }).flatMap(([name, value]) => [
        uint(name.length, 1),
        Buffer.from(`${name}\x07`),
        uint(value.length, 2),
        Buffer.from(value)
      ])
    )
    const body = Buffer.from(JSON.stringify(payload))
    return checked(checked(uint(16 + headers.length + body.length), uint(headers.length)), headers, body)
  })
  return { headers: { "content-type": "application/vnd.amazon.eventstream" }, body: Buffer.concat(frames) }
}
