// A Chat Completions server with no latency. The job is in the base URL: /<job as base64url JSON>/v1.
// It also receives the soak's webhooks.
import { createServer } from "node:http"
import { setTimeout as sleep } from "node:timers/promises"
import { HELPER, MODEL, TASK, WORD } from "./job.js"

let responses = 0
let calls = 0

/** The events of one response, which has an id of its own. */
const wire = () => {
  const head = { id: `chatcmpl-${responses++}`, object: "chat.completion.chunk", created: 1, model: MODEL }
  const event = (fields) => `data: ${JSON.stringify({ ...head, ...fields })}\n\n`
  const choice = (delta, finish_reason = null) => event({ choices: [{ index: 0, delta, finish_reason }] })
  const usage = { prompt_tokens: 100, completion_tokens: 20, total_tokens: 120 }
  return { choice, closing: (reason) => `${choice({}, reason)}${event({ choices: [], usage })}data: [DONE]\n\n` }
}

const callPieces = (index, name, input) => [
  { index, id: `call_${calls++}`, type: "function", function: { name, arguments: "" } },
  ...JSON.stringify(input)
    .split(/(?<=:)/)
    .map((piece) => ({ index, function: { arguments: piece } }))
]

const count = (body, text, from = 0) => {
  let found = 0
  for (let at = body.indexOf(text, from); at !== -1; at = body.indexOf(text, at + 1)) found++
  return found
}

/** For the soak: calls the first tool on offer with its input from the job, unless that has been done. */
const callOnce = (inputs, { tools = [], messages }) => {
  const name = tools[0]?.function.name
  const isDone = messages.some(({ tool_calls }) => tool_calls?.[0].function.name === name)
  return name === undefined || isDone ? [] : callPieces(0, name, inputs[name])
}

/** The pieces of a response's tool calls. The last response has none. */
const callsOf = (job, body) => {
  if (job.inputs) return callOnce(job.inputs, JSON.parse(body))
  // Only the results since the last task count, so that a session's next turn starts from step 0.
  const step = count(body, '"role":"tool"', body.lastIndexOf('"role":"user"'))
  if (step >= job.steps - 1) return []
  return job.children > 0 && body.includes(`"name":"${HELPER}"`)
    ? Array.from({ length: job.children }).flatMap((_, index) => callPieces(index, HELPER, { task: TASK }))
    : callPieces(0, "lookup_0", { id: step })
}

const held = []
/** Answers nobody until the whole crowd is here and the contestant has measured itself. */
const hold = (crowd) =>
  new Promise((release) => {
    if (held.push(release) === crowd) process.send("crowded")
  })
process.on("message", () => {
  for (const release of held.splice(0)) release()
})
process.on("disconnect", () => process.exit())

const answer = async (job, body, response) => {
  const pieces = callsOf(job, body)
  const isLast = pieces.length === 0
  if (isLast && job.crowd) await hold(job.crowd)
  response.writeHead(200, { "content-type": "text/event-stream" })
  const { choice, closing } = wire()
  const word = choice({ content: WORD })
  response.write(choice({ role: "assistant", content: "" }))
  for (let n = 0; n < job.deltas; n++) {
    response.write(word)
    if (job.gapMillis) await sleep(job.gapMillis)
  }
  // The last word tells the contestant how much history arrived.
  if (isLast) response.write(choice({ content: `turn ${count(body, '"role":"user"')}` }))
  else for (const piece of pieces) response.write(choice({ tool_calls: [piece] }))
  response.end(closing(isLast ? "stop" : "tool_calls"))
}

const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  const pieces = []
  request.on("data", (piece) => pieces.push(piece))
  request.on("end", () => {
    if (request.url.endsWith("/events")) return response.writeHead(204).end()
    answer(JSON.parse(Buffer.from(request.url.split("/")[1], "base64url")), Buffer.concat(pieces), response)
  })
})
server.listen({ port: 0, host: "127.0.0.1", backlog: 4_096 }, () => process.send(server.address().port))
