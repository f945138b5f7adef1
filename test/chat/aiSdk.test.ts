import * as ai6 from "ai"
import * as ai7 from "ai7"
import { describe, expect, it } from "vitest"
import { eventually } from "../http/support.js"
import { chatOn, secrets, serveDesk, shown } from "./support.js"

const partsOf = (chat, state) => chat.messages.flatMap(({ parts }) => parts.filter((part) => part.state === state))

describe.each([
  [6, ai6],
  [7, ai7]
])("ai %i", (_, ai) => {
  const open = async (options?) => {
    const server = await serveDesk(options)
    const chat = chatOn(server.url, { ai })
    const shows = (...messages) => eventually(() => [chat.status, ...shown(chat)]).toEqual(["ready", ...messages])
    const confirm = (approved = true) =>
      chat.addToolApprovalResponse({ id: partsOf(chat, "approval-requested")[0].approval.id, approved })
    return { ...server, chat, shows, confirm }
  }

  it("streams text before the model has finished, and keeps the turns in one session", async () => {
    const { chat, shows, release, heard } = await open()
    const sent = chat.sendMessage({ text: "slow" })
    await eventually(() => shown(chat)).toEqual([["slow"], ["Got "]])
    release()
    await sent
    await chat.sendMessage({ text: "look" })
    await shows(["slow"], ["Got slow."], ["look"], ["One moment.", "lookup output-available", "Got completed."])
    expect(partsOf(chat, "output-available")).toMatchObject([{ input: { order: "1042" }, output: { item: "kettle" } }])
    expect(heard().at(-1)).toEqual(["slow", "look"])
    await ai.validateUIMessages({ messages: chat.messages })
  })

  it.each([
    [true, "output-available", "completed", [900]],
    [false, "output-denied", "denied", []]
  ])("asks the user to confirm, who says %s", async (approved, state, result, payments) => {
    const { chat, shows, confirm, paid } = await open()
    await chat.sendMessage({ text: "small" })
    await shows(["small"], ["One moment.", "refund approval-requested"])
    expect(partsOf(chat, "approval-requested")).toMatchObject([{ title: "Refund 900 cents", input: { cents: 900 } }])
    await confirm(approved)
    await shows(["small"], ["One moment.", `refund ${state}`, `Got ${result}.`])
    expect(paid).toEqual(payments)
  })

  it("says that it waits for staff, and gives the rest once on reconnecting", async () => {
    const { chat, shows, staffSays, paid, url } = await open()
    await chat.sendMessage({ text: "large" })
    await chat.resumeStream()
    await shows(["large"], ["One moment.", "refund input-available", "data-waiting"])
    const reloaded = chatOn(url, { ai, messages: chat.messages })
    await staffSays()
    for (const client of [chat, chat, reloaded]) {
      await client.resumeStream()
      expect(shown(client)).toEqual([["large"], ["One moment.", "refund output-available", "Got completed."]])
    }
    expect(paid).toEqual([90_000])
    expect(JSON.stringify(chat.messages)).not.toMatch(secrets)
  })

  it("takes the user's confirmation while another call waits for staff, and does not send it again", async () => {
    const { chat, shows, confirm, staffSays, paid } = await open()
    await chat.sendMessage({ text: "large small" })
    await confirm()
    await shows(["large small"], ["One moment.", "refund input-available", "refund approval-responded", "data-waiting"])
    await staffSays()
    await chat.resumeStream()
    expect(shown(chat)[1].at(-1)).toBe("Got completed completed.")
    expect(paid).toEqual([90_000, 900])
  })

  it("gives a client that left in mid-sentence the whole of it", async () => {
    const { chat, shows, release } = await open()
    chat.sendMessage({ text: "slow" })
    await eventually(() => shown(chat)[1]).toEqual(["Got "])
    await chat.stop()
    const resumed = chat.resumeStream()
    release()
    await resumed
    await shows(["slow"], ["Got slow."])
  })

  it("gives a second message to the run in progress, and answers it below", async () => {
    const { chat, shows, release, runs, call } = await open()
    chat.sendMessage({ text: "hold" })
    await eventually(() => shown(chat)[1]).toEqual(["One moment.", "hold input-available"])
    chat.sendMessage({ text: "hurry" })
    const [{ runId }] = await runs()
    const journal = async () => (await call("sam", "GET", `/v1/runs/${runId}/events?follow=false`)).body
    await eventually(journal).toContain("message.received")
    release()
    const whole = [["hold"], ["One moment.", "hold output-available"], ["hurry"], ["Got hurry."]]
    await shows(...whole)
    await chat.resumeStream()
    await shows(...whole)
    expect(await runs()).toHaveLength(1)
  })

  it("keeps a message while the run waits for staff", async () => {
    const { chat, shows, staffSays } = await open()
    await chat.sendMessage({ text: "large" })
    await chat.sendMessage({ text: "any news" })
    expect(shown(chat).slice(2)).toEqual([["any news"], ["data-waiting"]])
    await staffSays()
    await chat.resumeStream()
    await shows(["large"], ["One moment.", "refund output-available"], ["any news"], ["Got any news."])
  })

  it("holds a reconnection that asks to wait until staff have answered", async () => {
    const { chat, staffSays, url } = await open()
    await chat.sendMessage({ text: "large" })
    const prepareReconnectToStreamRequest = ({ api, id }) => ({ api: `${api}/${id}/stream?wait=true` })
    const patient = chatOn(url, { ai, messages: chat.messages, transport: { prepareReconnectToStreamRequest } })
    const resumed = patient.resumeStream()
    await eventually(() => patient.status).toBe("submitted")
    expect(shown(patient)).toEqual(shown(chat))
    await staffSays()
    await resumed
    expect(shown(patient)[1]).toEqual(["One moment.", "refund output-available", "Got completed."])
  })

  it("keeps a confirmation open when the user writes instead", async () => {
    const { chat, shows, confirm, paid } = await open()
    await chat.sendMessage({ text: "small" })
    await chat.sendMessage({ text: "how long" })
    expect([chat.lastMessage.parts.at(-1).data.on, paid]).toEqual(["user", []])
    await confirm()
    await chat.sendMessage()
    await chat.resumeStream()
    await shows(["small"], ["One moment.", "refund output-available"], ["how long"], ["Got how long."])
  })

  it("says which message a cancelled run never got, and starts a run when it is sent again", async () => {
    const { chat, call, runs, heard } = await open()
    await chat.sendMessage({ text: "large" })
    await chat.sendMessage({ text: "any news" })
    await call("ann", "POST", `/v1/runs/${chat.lastMessage.metadata.runId}/cancel`, {})
    await chat.resumeStream()
    const undelivered = chat.messages.flatMap(({ parts }) => parts).find(({ type }) => type === "data-undelivered")
    expect(undelivered.data).toEqual({ messageIds: [chat.messages[2].id] })
    await chat.regenerate()
    expect(shown(chat).at(-1)).toEqual(["Got any news."])
    expect([heard().at(-1), (await runs()).length]).toEqual([["large", "any news"], 2])
  })

  it("takes the next message as the answer to a question, once, and asks again if it does not fit", async () => {
    const { chat, shows, prompts, url } = await open()
    await chat.sendMessage({ text: "ask" })
    await shows(["ask"], ["One moment.", "Which order?\n- 1041\n- 1042", "ask_user input-available"])
    await chat.sendMessage({ text: "7" })
    expect(shown(chat).at(-1)).toEqual([expect.stringMatching(/not accepted. Which order/)])
    await chat.sendMessage({ text: "1042" })
    expect(shown(chat).at(-1)).toEqual(["Got completed."])
    const again = chatOn(url, { ai, messages: chat.messages.slice(0, -1) })
    await again.sendMessage()
    expect(shown(again)).toEqual(shown(chat))
    expect(prompts.map((prompt) => prompt.at(-1).content[0].result?.output)).toEqual([undefined, "1042"])
  })

  it("takes a tool's output as the answer to a question", async () => {
    const { chat, prompts } = await open()
    await chat.sendMessage({ text: "ask" })
    const [{ toolCallId }] = partsOf(chat, "input-available")
    await chat.addToolOutput({ tool: "ask_user", toolCallId, output: "1041" })
    await eventually(() => shown(chat)[1].slice(2)).toEqual(["ask_user output-available", "Got completed."])
    expect(prompts[1].at(-1).content[0].result.output).toBe("1041")
  })

  it("lets the user confirm a subagent's call, and shows how it ended", async () => {
    const { chat, confirm, paid, shows } = await open()
    await chat.sendMessage({ text: "delegate" })
    await confirm()
    await shows(["delegate"], ["One moment.", "payer output-available", "refund output-available", "Got completed."])
    expect(paid).toEqual([900])
  })

  it("hides a turn that is regenerated or edited from later prompts", async () => {
    const { chat, shows, heard, runs } = await open()
    await chat.sendMessage({ text: "one" })
    await chat.sendMessage({ text: "two" })
    await chat.regenerate()
    await chat.sendMessage({ text: "three", messageId: chat.messages[2].id })
    await shows(["one"], ["Got one."], ["three"], ["Got three."])
    await chat.sendMessage({ text: "four" })
    expect(heard().map(String)).toEqual(["one", "one,two", "one,two", "one,three", "one,three,four"])
    await chat.regenerate({ messageId: chat.messages[1].id })
    expect(chat.error.message).toContain("Only the chat's last turn")
    expect(await runs()).toHaveLength(5)
  })

  it("regenerates a turn that waits, with all that the user said in it", async () => {
    const { chat, heard, runs } = await open()
    await chat.sendMessage({ text: "large" })
    await chat.sendMessage({ text: "please" })
    await chat.regenerate()
    await chat.sendMessage({ text: "now", messageId: chat.messages[2].id })
    expect(heard()).toEqual([["large"], ["large\n\nplease"], ["large\n\nnow"]])
    expect((await runs()).map(({ status }) => status).sort()).toEqual([
      "cancelled",
      "cancelled",
      "waiting_for_approval"
    ])
  })

  it("reports a failure without its cause, and can try again", async () => {
    const { chat, shows } = await open()
    await chat.sendMessage({ text: "fail" })
    expect([chat.status, chat.error.message]).toEqual(["error", "The assistant could not answer"])
    await chat.regenerate()
    await shows(["fail"], ["Got fail."])
  })

  it("says that a reply was cut off when the server stops", async () => {
    const { chat, runtime } = await open()
    const sent = chat.sendMessage({ text: "slow" })
    await eventually(() => shown(chat)[1]).toEqual(["Got "])
    await Promise.all([runtime.dispose(), sent])
    expect(chat.error.message).toContain("Reconnect")
  })

  it("closes a confirmation whose run was cancelled meanwhile", async () => {
    const { chat, shows, confirm, call, paid } = await open()
    await chat.sendMessage({ text: "small" })
    await call("kim", "POST", `/v1/runs/${chat.lastMessage.metadata.runId}/cancel`, { reason: "SECRET" })
    await confirm()
    await shows(["small"], ["One moment.", "refund output-error"])
    expect([chat.lastMessage.metadata.status, paid]).toEqual(["cancelled", []])
  })
})
