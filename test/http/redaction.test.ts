import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Redact } from "effect-harness"
import { expect, it } from "vitest"
import { agentOn, serveDesk } from "../chat/support.js"

const card = "4111 1111 1111 1111"
const harness = { redact: [Redact.cardNumbers] }

it("takes a redacted chat message that is sent again for the same one, and not for an edit", async () => {
  const { url, prompts } = await serveDesk({ harness })
  const { agent, say, run } = agentOn(url)
  await say(`It is ${card}`)
  agent.setMessages(agent.messages.slice(0, 1))
  await run()
  expect(prompts).toHaveLength(1)
  expect(JSON.stringify(prompts)).not.toContain(card)
})

it("redacts a fault that it logs", async () => {
  const provide = () => Layer.effectDiscard(Effect.fail(new Error(`No wallet has ${card}`)))
  const { call, logged } = await serveDesk({ harness, agent: { provide } })
  expect((await call("sam", "POST", "/v1/runs", { agent: "desk", task: "hello" })).status).toBe(503)
  expect(logged.join()).toMatch(/ServicesUnavailable/)
  expect(logged.join()).not.toContain(card)
})
