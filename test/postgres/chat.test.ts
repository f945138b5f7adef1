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
  onTestFinished(() => void child.kill("SIGKILL"))
  const [url] = await once(child, "message")
  const heapInMB = async () => {
    child.kill("SIGUSR2")
    return Math.round((await once(child, "message"))[0] / 2 ** 20)
  }
  return { ...callerOf(url), url, heapInMB, release: () => child.send("go") }
}

const startTwo = async () => {
  const database = await postgres.createDatabase()
  return Promise.all([startServer(database), startServer(database)])
}

/** A request whose response is kept as text, or with `stalls` is never read. */
const open = (url, path, { body = undefined, stalls = false } = {}) =>
  new Promise<{ text: string }>((resolve, reject) => {
    const options = { method: body ? "POST" : "GET", headers: { authorization: `Bearer ${keys.ann}` }, agent: false }
    const sent = request(url + path, options, (response) => {
      const seen = { text: "" }
      if (!stalls) response.on("data", (chunk) => (seen.text += chunk))
      resolve(seen)
    })
    onTestFinished(() => void sent.destroy())
    sent.on("error", reject).end(body && JSON.stringify(body))
  })

const CHAT = "/v1/agents/desk/chat"
const saying = (id, text) => ({ body: { id, messages: [{ id: "m", role: "user", parts: [{ type: "text", text }] }] } })

it("gives deltas to clients of another process than the owner, while stalled ones hold nothing up", async () => {
  const [owner, other] = await startTwo()
  const first = await open(owner.url, CHAT, saying("chat-1", "3000"))
  await eventually(() => first.text).toContain("First. ")
  const [runId] = /chat\.\w+/.exec(first.text)
  const events = await open(other.url, `/v1/runs/${runId}/events?deltas=true`)
  for (const { url } of [owner, other])
    for (const path of [`${CHAT}/chat-1/stream`, `/v1/runs/${runId}/events?deltas=true`])
      await open(url, path, { stalls: true })
  const chat = chatOn(other.url)
  const { run, lines } = agentOn(other.url, { threadId: "chat-1" })
  const replies = Promise.all([chat.resumeStream(), run()])

  owner.release()
  await owner.reaches(runId, "succeeded")
  await replies
  const whole = `First. ${"x".repeat(3_000_000)}Last.`
  expect([shown(chat)[0][0] === whole, lines()[0] === `assistant: ${whole}`]).toEqual([true, true])
  await eventually(() => events.text.includes("event: end")).toBe(true)
  expect(events.text.includes("event: delta")).toBe(true)
})

it("holds 500 chats in mid-sentence in each of two heaps of 256 MB", async () => {
  const [owner, other] = await startTwo()
  const ids = Array.from({ length: 500 }, (_, n) => `chat-${n}`)
  const [near, far] = [[], []]
  for (const id of ids) {
    near.push(await open(owner.url, CHAT, saying(id, "hello")))
    far.push(await open(other.url, `${CHAT}/${id}/stream`))
  }
  const having = (streams, text) => () => streams.filter((stream) => stream.text.includes(text)).length
  await eventually(having(near, "First. ")).toBe(500)
  const heaps = [await owner.heapInMB(), await other.heapInMB()]
  console.log(`Heaps with 500 open chats: ${heaps.join(" and ")} MB`, having(far, "First. ")())
  expect(Math.max(...heaps)).toBeLessThan(192)
  // The run has not gone on, so this can only have come as a delta.
  await eventually(having(far, "First. ")).toBeGreaterThan(0)

  owner.release()
  await eventually(having([...near, ...far], "[DONE]")).toBe(1_000)
  const textOf = ({ text }) => Array.from(text.matchAll(/"delta":"(.*?)"/g), ([, delta]) => delta).join("")
  expect(new Set([...near, ...far].map(textOf))).toEqual(new Set(["First. Last."]))
})
