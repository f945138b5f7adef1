import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Agent, Harness, Policy } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { inMemory, sam, withStatus } from "../harness/desk.js"
import { agentWith, compactingChat, fact, factsIn, isSummary, MAX } from "./chat.js"

it.effect("a handoff to an agent with a smaller context summarises for it, and its guard never sees the summary", () =>
  Effect.gen(function* () {
    const guarded: Array<string> = []
    const desk = agentWith()
    const front = Agent.make("front", {
      instructions: "Greet.",
      handoffs: [desk],
      guards: { output: [(text) => guarded.push(text) > 0] }
    })
    const chat = compactingChat(({ tools, prompt }) => {
      const handsOver = tools.includes("transfer_to_desk") && JSON.stringify(prompt.at(-1)).includes("Over")
      return handsOver ? { calls: [{ name: "transfer_to_desk" }] } : undefined
    }, front)
    yield* chat.fill(20)
    const from = chat.asked.length + 1
    withStatus("succeeded", yield* chat.say("Over"))
    chat.asked.splice(0, from)
    expect([chat.summaries() > 0, chat.largest() <= MAX, factsIn(chat.prompt()).length]).toEqual([true, true, 20])
    expect(guarded.join()).not.toContain("GIST")
  }).pipe(inMemory())
)

it.effect("a message that is sent during a summary is delivered once", () =>
  Effect.gen(function* () {
    const harness = yield* Harness.Harness
    const chat = compactingChat()
    yield* chat.fill(10)
    const send = harness.send({ ...sam, runId: "r10", messageId: "m", text: "FACT99" })
    const sending = FakeProvider.layer((context) => {
      if (!isSummary(context)) return chat.script(context)
      Effect.runSync(send)
      return chat.script(context)
    })
    withStatus("succeeded", yield* chat.say(fact(10).repeat(4), {}, sending))
    expect([chat.summaries(), chat.prompt().match(/FACT99/g)?.length, chat.largest() <= MAX]).toEqual([1, 1, true])
  }).pipe(inMemory())
)

it.effect("a turn that a guard stopped reaches no prompt or summary, and casts no doubt on the others", () =>
  Effect.gen(function* () {
    const input = [(text: string) => !text.includes("FACT900")]
    const chat = compactingChat(undefined, agentWith({ guards: { input } }))
    yield* chat.fill(2)
    for (let tries = 0; tries < 6; tries++) withStatus("failed", yield* chat.say("FACT900"))
    yield* chat.fill(15)
    expect(factsIn(JSON.stringify(chat.asked))).not.toContain("FACT900")
    expect(factsIn(JSON.stringify(chat.prompts()[2]))).toEqual(["FACT0", "FACT1", "FACT8"])
    expect(chat.summaries()).toBeGreaterThan(0)
  }).pipe(inMemory())
)

it.effect("a notice lists what a subagent wrote, even one that then failed", () =>
  Effect.gen(function* () {
    const payer = agentWith()
    const front = Agent.make("front", {
      instructions: "Greet.",
      tools: [Agent.asTool(payer, { description: "Pays" })],
      policy: { desk: Policy.allow }
    })
    const chat = compactingChat(({ tools, results, prompt }) => {
      if (!tools.includes("desk")) return results.length > 0 ? { error: "server" } : undefined
      return prompt.length === 2 ? { calls: [{ name: "desk", input: { task: "pay:a" } }] } : "Done."
    }, front)
    yield* chat.say("Pay")
    yield* chat.say("Never mind", { replaces: "r0" })
    expect(chat.prompt().match(/- \w+ [^:]*:[^:]*: \w+/g)).toEqual(['- pay {\\"arg\\":\\"a\\"}: done'])
  }).pipe(inMemory())
)
