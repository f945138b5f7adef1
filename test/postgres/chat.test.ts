import { fork } from "node:child_process"
import { once } from "node:events"
import { request } from "node:http"
import { tmpdir } from "node:os"
import { afterAll, expect, it, onTestFinished } from "vitest"
import { agentOn, chatOn, shown } from "../chat/support.js"
import { callerOf, entries, eventually, keys } from "../http/support.js"
import { startPostgres } from "../support/postgres.js"

const postgres = await startPostgres()
afterAll(postgres.stop)

const startServer = async (database: string) => {
  const child = fork(new URL("chatServer.ts", import.meta.url), [JSON.stringify({ url: database, entries })], {
    execArgv: ["--import", "tsx", "--max-old-space-size=256", "--expose-gc"],
    env: { HOME: tmpdir() }
  })
  afterAll(() => void child.kill("SIGKILL"))
  const [url] = await once(child, "message")
  const heapInMB = async () => {
    child.kill("SIGUSR2")
    return Math.round((await once(child, "message"))[0] / 2 ** 20)
  }
  return { ...callerOf(url), url, child, heapInMB, say: (text, { ends = false } = {}) => child.send({ text, ends }) }
}

/** A request whose response is kept as text, or with `stalls` is never read. */
const open = (url, path, { stalls = false } = {}) =>
  new Promise<{ text: string }>((resolve, reject) => {
    const options = { headers: { authorization: `Bearer ${keys.ann}` }, agent: false }
    const sent = request(url + path, options, (response) => {
      const seen = { text: "" }
      if (!stalls) response.on("data", (chunk) => (seen.text += chunk))
      resolve(seen)
    })
    onTestFinished(() => void sent.destroy())
    sent.on("error", reject).end()
  })

const CHAT = "/v1/agents/desk/chat"

const database = await postgres.createDatabase()
const [owner, other] = await Promise.all([startServer(database), startServer(database)])

/** Starts a run on the owner, and gives its id once the model has been asked. */
const begin = async (sessionId) => {
  const asked = once(owner.child, "message")
  const { body } = await owner.call("ann", "POST", "/v1/runs", { agent: "desk", task: "hello", sessionId })
  await asked
  return body.runId
}

it("gives clients of another process than the owner text that is not recorded yet, and then the rest once", async () => {
  const runId = await begin("chat-1")
  const [chat, { run, lines }] = [chatOn(other.url), agentOn(other.url, { threadId: "chat-1" })]
  const events = await open(other.url, `/v1/runs/${runId}/events?deltas=true`)
  const replies = Promise.all([chat.resumeStream(), run()])
  await eventually(() => chat.status).toBe("submitted")
  owner.say("First. ")
  await eventually(() => [shown(chat), events.text.includes("First. ")]).toEqual([[["First. "]], true])
  owner.say("Last.", { ends: true })
  await replies
  expect([shown(chat), lines()]).toEqual([[["First. Last."]], ["assistant: First. Last."]])
})

it("finishes a run, and serves its other clients, while some have stopped reading", async () => {
  const runId = await begin("chat-2")
  for (const { url } of [owner, other])
    for (const path of [`${CHAT}/chat-2/stream`, `/v1/runs/${runId}/events?deltas=true`])
      await open(url, path, { stalls: true })
  const reader = await open(other.url, `/v1/runs/${runId}/events`)
  // Together with its record, this is more than the sockets hold.
  owner.say("x".repeat(3_000_000), { ends: true })
  await eventually(() => reader.text.includes("run.completed")).toBe(true)
})

it("holds 500 streams in mid-sentence in a heap of 256 MB, and gives each its text once", async () => {
  const before = await other.heapInMB()
  const streams = []
  for (const id of Array.from({ length: 20 }, (_, n) => `many-${n}`)) {
    await begin(id)
    streams.push(...(await Promise.all(Array.from({ length: 25 }, () => open(other.url, `${CHAT}/${id}/stream`)))))
  }
  const having = (text) => () => streams.filter((stream) => stream.text.includes(text)).length
  owner.say("First. ")
  await eventually(having("First. ")).toBe(500)
  expect((await other.heapInMB()) - before).toBeLessThan(100)

  owner.say("Last.", { ends: true })
  await eventually(having("[DONE]")).toBe(500)
  const textOf = ({ text }) => Array.from(text.matchAll(/"delta":"(.*?)"/g), ([, delta]) => delta).join("")
  expect(new Set(streams.map(textOf))).toEqual(new Set(["First. Last."]))
})
