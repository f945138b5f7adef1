import { expect, it } from "vitest"
import { eventually } from "../http/support.js"
import { agentOn, secrets, serveDesk } from "./support.js"

const open = async () => {
  const server = await serveDesk()
  return { ...server, ...agentOn(server.url) }
}

const refunded = (cents) => [
  "assistant: One moment.",
  `call: refund {"cents":${cents}}`,
  "tool: paid",
  "assistant: Got completed."
]

it("streams text and a tool call", async () => {
  const { say, lines, release } = await open()
  const slow = say("slow")
  await eventually(lines).toEqual(["user: slow", "assistant: Got "])
  release()
  await slow
  const events = await say("look")
  expect(lines().slice(1)).toEqual([
    "assistant: Got slow.",
    "user: look",
    "assistant: One moment.",
    'call: lookup {"order":"1042"}',
    'tool: {"item":"kettle"}',
    "assistant: Got completed."
  ])
  expect(events.at(-1)).toMatchObject({ type: "RUN_FINISHED", threadId: "thread-1", outcome: { type: "success" } })
})

it("interrupts for the user's confirmation", async () => {
  const { agent, say, run, lines, paid } = await open()
  await say("small")
  const [{ id, ...interrupt }] = agent.pendingInterrupts
  expect(interrupt).toMatchObject({ message: "Refund 900 cents", toolCallId: agent.messages[1].toolCalls[0].id })
  const resume = [{ interruptId: id, status: "resolved", payload: { approved: true } }]
  await run({ resume })
  await run({ resume })
  expect([lines().slice(1), paid]).toEqual([refunded(900), [900]])
})

it.each([{ status: "cancelled" }, { status: "resolved", payload: { approved: false } }])(
  "takes %j as a no",
  async (answer) => {
    const { agent, say, run, lines, paid } = await open()
    await say("small")
    await run({ resume: [{ interruptId: agent.pendingInterrupts[0].id, ...answer }] })
    expect([lines().at(-1), paid]).toEqual(["assistant: Got denied.", []])
  }
)

it("asks again after an answer that is neither yes nor no", async () => {
  const { agent, say, run, paid } = await open()
  await say("small")
  const asked = agent.pendingInterrupts
  await run({ resume: [{ interruptId: asked[0].id, status: "resolved", payload: { approved: "no" } }] })
  expect([agent.pendingInterrupts, paid]).toEqual([asked, []])
})

it("says that it waits for staff, and gives the rest once on reconnecting", async () => {
  const { agent, say, run, lines, staffSays, paid } = await open()
  const events = await say("large")
  expect(events.slice(-2)).toMatchObject([{ name: "waiting" }, { result: { status: "waiting_for_approval" } }])
  expect(agent.pendingInterrupts).toEqual([])
  await staffSays()
  const rest = await run()
  expect((await run()).map(({ type }) => type)).toEqual(["RUN_STARTED", "RUN_FINISHED"])
  expect([lines().slice(1), paid]).toEqual([refunded(90_000), [90_000]])
  expect(JSON.stringify([events, rest])).not.toMatch(secrets)
})

it("gives a client that left in mid-sentence only the rest of it", async () => {
  const { agent, say, run, lines, release } = await open()
  const left = say("slow")
  await eventually(lines).toContain("assistant: Got ")
  agent.abortRun()
  await left
  release()
  const deltas = (await run()).flatMap(({ delta }) => delta ?? [])
  expect([deltas.join(""), lines()]).toEqual(["slow.", ["user: slow", "assistant: Got slow."]])
})

it("takes the next message as the answer to a question", async () => {
  const { say, lines, runs } = await open()
  await say("ask")
  expect(lines()).toContain("assistant: Which order?\n- 1041\n- 1042")
  await say("1041")
  expect(lines()).toEqual(expect.arrayContaining(["tool: 1041", "assistant: Got completed."]))
  expect(await runs()).toHaveLength(1)
})

it("starts nothing for a message sent again, unless it is edited or to be regenerated", async () => {
  const { agent, say, run, lines, heard } = await open()
  await say("one")
  const [first] = agent.messages
  for (const [content, forwardedProps] of [["one"], ["one", { regenerate: true }], ["two"], ["two"]]) {
    agent.setMessages([{ ...first, content }])
    await run({ forwardedProps })
    expect(lines()).toEqual([`user: ${content}`, `assistant: Got ${content}.`])
  }
  expect(heard()).toEqual([["one"], ["one"], ["two"]])
})

it("gives the model a picture", async () => {
  const { say, prompts } = await open()
  await say([
    { type: "text", text: "this" },
    { type: "image", source: { type: "data", value: "AAAA", mimeType: "image/png" } }
  ])
  expect(prompts[0].at(-1).content[1]).toMatchObject({ type: "image", mediaType: "image/png", data: "AAAA" })
})

it("ends a failed run with an error that does not give its cause", async () => {
  const { say } = await open()
  expect((await say("fail")).slice(-2)).toMatchObject([
    { type: "TEXT_MESSAGE_END" },
    { type: "RUN_ERROR", message: "The assistant could not answer" }
  ])
})
