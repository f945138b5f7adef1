import * as ai6 from "ai"
import * as ai7 from "ai7"
import * as Schedule from "effect/Schedule"
import { Model, ModelError, Provider } from "effect-harness"
import { describe, expect, it } from "vitest"
import { eventually, serve } from "../http/support.js"
import { agentOn, chatOn, makeDesk, shown } from "./support.js"

/** The model looks an order up, breaks off in mid-sentence once `fail` is called, and then answers otherwise. */
const serveFaltering = async (answer: string) => {
  let fail = () => {}
  const failed = new Promise<void>((resolve) => {
    fail = resolve
  })
  let attempts = 0
  const adapter = async (_, { onDeltas }) => {
    if (++attempts === 1) return { output: [{ type: "tool-call", id: "c1", name: "lookup", input: { order: "7" } }] }
    onDeltas([{ kind: "text.delta", text: attempts === 2 ? "We owe you 100" : answer }])
    if (attempts > 2) return answer
    await failed
    throw new ModelError({ reason: "server", message: "cut off", retryable: true })
  }
  const model = Provider.layerModel(Model.retry(Model.fromAdapter(adapter), Schedule.once))
  return { ...(await serve({ app: { ...makeDesk().app, providers: { model } } })), fail }
}

describe.each(["We owe you nothing", "We owe you 10"])("when a retry says %j", (answer) => {
  const lookedUp = ["user: hello", 'call: lookup {"order":"7"}', 'tool: {"item":"kettle"}']

  it.each([ai6, ai7])("the AI SDK's fragment is marked (%#)", async (ai) => {
    const { url, fail } = await serveFaltering(answer)
    const chat = chatOn(url, { ai })
    const sent = chat.sendMessage({ text: "hello" })
    await eventually(() => shown(chat).flat()).toContain("We owe you 100")
    fail()
    await sent
    expect(shown(chat)[1]).toEqual(["lookup output-available", "We owe you 100… [withdrawn]", answer])
    expect(chat.lastMessage.parts.at(-2).providerMetadata).toEqual({ harness: { withdrawn: true } })
  })

  it.each([
    [10, []],
    [300_000, ["assistant: We owe you 100… [withdrawn]"]]
  ])("AG-UI's is dropped or marked, and a history of %i characters is kept", async (length, fragment) => {
    const { url, fail } = await serveFaltering(answer)
    const earlier = { id: "old", role: "assistant", content: "x".repeat(length) }
    const { agent, say, run, lines } = agentOn(url, { initialMessages: [earlier] })
    const sent = say("hello")
    await eventually(lines).toContain("assistant: We owe you 100")
    fail()
    await sent
    await run()
    expect(lines().slice(1)).toEqual([...lookedUp, ...fragment, `assistant: ${answer}`])
    expect(agent.messages[0]).toEqual(earlier)
  })
})
