// Checks for the capabilities that the kit cannot show from outside a provider.
import { Agent } from "@openai/agents"
import * as Effect from "effect/Effect"
import { expect } from "vitest"
import { call, instructionsIn, nativeTool, world } from "./support.js"

const check = (body) => () => Effect.runPromise(Effect.scoped(Effect.gen(body)))

export const handsOff = check(function* () {
  const agent = new Agent({ name: "Triage", handoffs: [new Agent({ name: "Billing", instructions: "Bill." })] })
  const { run } = yield* world([call("transfer_to_Billing"), instructionsIn], { agent })
  expect(yield* run()).toMatchObject({ status: "succeeded", output: "Help.\n\nBill." })
})

export const meteredSubagent = check(function* () {
  const research = new Agent({ name: "Research", instructions: "Dig." }).asTool({ toolName: "research" })
  const { run } = yield* world(
    [(question) => (instructionsIn(question) === "Dig." ? "Found" : call("research", { input: "A1" })), "Done"],
    { agent: new Agent({ name: "Desk", tools: [research] }), nativeEffects: { research: "read" } }
  )
  expect(yield* run()).toMatchObject({ status: "succeeded", usage: { steps: 3, totalTokens: 45 } })
})

export const gatesNativeTools = check(function* () {
  const ran = []
  const agent = new Agent({ name: "Desk", tools: [nativeTool("email", ran)] })
  const { run, answer } = yield* world([call("email", { to: "ann" }), "Sent"], { agent })
  const paused = yield* run()
  expect(ran).toEqual([])
  expect(yield* answer(paused)).toMatchObject({ status: "succeeded", output: "Sent" })
  expect(ran).toEqual(["email ann"])
})
