import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { Readable } from "node:stream"
import { text } from "node:stream/consumers"

const frame = (event: object): string => `data: ${JSON.stringify(event)}\n\n`
const chunk = (delta: object): string => frame({ choices: [{ index: 0, delta }] })
const block = (content_block: object): string =>
  frame({ type: "message_start", message: { id: "m", role: "assistant", content: [] } }) +
  frame({ type: "content_block_start", index: 0, content_block })
const blockDelta = (delta: object): string => frame({ type: "content_block_delta", index: 0, delta })

/** By provider and kind: how a response opens, and what it then repeats. */
const shapes = {
  "chat/text": (piece) => ["", chunk({ content: piece })],
  "chat/refusal": (piece) => ["", chunk({ refusal: piece })],
  "chat/arguments": (piece) => [
    chunk({ tool_calls: [{ index: 0, id: "1", function: { name: "ask", arguments: '{"note":"' } }] }),
    chunk({ tool_calls: [{ index: 0, function: { arguments: piece } }] })
  ],
  "chat/event": (piece) => ['data: {"choices":"', piece],
  "chat/body": (piece) => ['{"choices":"', piece],
  "messages/text": (piece) => [block({ type: "text", text: "" }), blockDelta({ type: "text_delta", text: piece })],
  "messages/arguments": (piece) => [
    block({ type: "tool_use", id: "1", name: "ask", input: {} }),
    blockDelta({ type: "input_json_delta", partial_json: piece })
  ],
  "responses/text": (piece) => ["", frame({ type: "response.output_text.delta", output_index: 0, delta: piece })]
} satisfies Record<string, (piece: string) => [string, string]>

export type Shape = keyof typeof shapes
export const everyShape = Object.keys(shapes) as ReadonlyArray<Shape>

function* endless([opening, repeated]: [string, string]): Generator<Buffer> {
  yield Buffer.from(opening)
  for (const bytes = Buffer.from(repeated); ; ) yield bytes
}

/** A model on loopback that never ends a response, if the task names a shape. Otherwise it says hello. */
export const startEndlessVendor = async (piece: string) => {
  const server = createServer(async (request, response) => {
    const body = await text(request)
    const shape = everyShape.find((name) => body.includes(name))
    if (shape) Readable.from(endless(shapes[shape](piece))).pipe(response)
    else response.end(frame({ choices: [{ index: 0, delta: { content: "Hello" }, finish_reason: "stop" }] }))
  }).listen(0, "127.0.0.1")
  await once(server, "listening")
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`
  return { url, close: () => server.close().closeAllConnections() }
}
