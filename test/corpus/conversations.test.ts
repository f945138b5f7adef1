import { join } from "node:path"
import Anthropic from "@anthropic-ai/sdk"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Agent, Harness, type JsonObject, type Message, type Provider, Tool } from "effect-harness"
import { AnthropicProvider } from "effect-harness/anthropic"
import { OpenAiProvider } from "effect-harness/openai"
import { SqliteStore } from "effect-harness/sqlite"
import { LoopbackServer } from "effect-harness/testing"
import OpenAI from "openai"
import { expect, it } from "vitest"
import { folderForFile } from "../support/temporary.js"
import { type Conversation, callsOf, conversations, instructions, isWrite, stepsOf } from "./conversations.js"

const folder = folderForFile()

const model = { id: "recorded" }
const openai = (url: string) => new OpenAI({ apiKey: "dummy-key", baseURL: `${url}/v1` })

const translators: Record<string, (url: string) => Layer.Layer<Provider.Provider>> = {
  "Chat Completions": (url) => OpenAiProvider.layer(openai(url), { model }),
  Responses: (url) => OpenAiProvider.layer(openai(url), { model, api: "responses" }),
  Messages: (url) => AnthropicProvider.layer(new Anthropic({ apiKey: "dummy-key", baseURL: url }), { model })
}

const toolNames = [...new Set(conversations.flatMap(callsOf).map(({ name }) => name))]

const isRefusal = (result: string) => result.startsWith("Error")

/** Its tools give the recorded results. It has no policy, so every write asks. */
const agentFor = (conversation: Conversation, ran: Array<{ name: string; input: JsonObject; key: string }>) => {
  const recorded = callsOf(conversation)
  const tools = toolNames.map((name) =>
    Tool.fromJsonSchema(name, {
      description: name,
      inputSchema: { type: "object" },
      effect: isWrite(name) ? "write" : "read",
      run: (input, { idempotencyKey: key }) => {
        const result = recorded[ran.push({ name, input, key }) - 1]?.result ?? "Error: no such call was recorded"
        return isRefusal(result) ? Effect.fail(new Tool.Rejected(result)) : Effect.succeed(result)
      }
    })
  )
  return Agent.make("airline", { instructions, tools })
}

/** Everything that a prompt tells the model, in order. */
const factsIn = (prompt: ReadonlyArray<Message>): Array<unknown> =>
  prompt.flatMap(({ role, content }): Array<unknown> => {
    if (typeof content === "string") return [{ system: content }]
    return content.map((part) => {
      if (part.type === "tool-call") return { call: part.name, input: part.input }
      if (part.type === "tool-result")
        return part.result.status === "completed" ? part.result.output : part.result.reason
      return { [role]: "text" in part ? part.text : part }
    })
  })

/** What the model should have been told before each of its steps. */
const expectedPrompts = ({ exchanges }: Conversation): Array<Array<unknown>> => {
  const facts: Array<unknown> = [{ system: instructions }]
  return exchanges.flatMap(({ task, steps }) => {
    facts.push({ user: task })
    return steps.map(({ text, calls }) => {
      const prompt = [...facts]
      if (text !== "") facts.push({ assistant: text })
      facts.push(...calls.map(({ name, input }) => ({ call: name, input })))
      facts.push(...calls.map(({ result }) => (isRefusal(result) ? expect.stringContaining(result) : result)))
      return prompt
    })
  })
}

const replay = Effect.fnUntraced(function* (
  conversation: Conversation,
  translator: string,
  provider: (typeof translators)[string]
) {
  const steps = stepsOf(conversation)
  const prompts: Array<Array<unknown>> = []
  const server = yield* LoopbackServer.make(({ prompt, turn }) => {
    prompts.push(factsIn(prompt))
    const step = steps[turn]
    if (step === undefined) throw new Error(`Step ${turn} was not recorded`)
    return { text: step.text || undefined, calls: step.calls }
  })
  // Each use builds a new client, connection and harness, as a restarted process would.
  const afresh = <A, E>(effect: Effect.Effect<A, E, Harness.Harness | Provider.Provider>) =>
    Effect.provide(effect, [
      provider(server.url),
      Harness.layer.pipe(Layer.provide(SqliteStore.layer({ filename: join(folder, `${translator}.db`) })))
    ])

  const ran: Parameters<typeof agentFor>[1] = []
  const agent = agentFor(conversation, ran)
  const customer = { tenantId: "airline", actorId: "customer" }
  const approved: Array<unknown> = []
  for (const [n, { task, steps }] of conversation.exchanges.entries()) {
    const runId = `${conversation.id}-${n}`
    // Some recordings stop at a tool's result. The budget stops those runs in the same place.
    const budget = { maxSteps: steps.length }
    let outcome = yield* afresh(Harness.run(agent, { ...customer, runId, sessionId: conversation.id, task, budget }))
    while (outcome.status === "waiting_for_approval") {
      expect(ran.filter(({ name }) => isWrite(name))).toHaveLength(approved.length)
      expect(outcome.pending).toMatchObject([{ kind: "approval" }])
      for (const entry of outcome.pending.filter((entry) => entry.kind === "approval")) {
        approved.push({ name: entry.tool, input: entry.input })
        yield* afresh(Harness.decide({ ...customer, actorId: "lead", runId, pendingId: entry.id, verdict: "approve" }))
      }
      outcome = yield* afresh(Harness.resume(agent, { ...customer, checkpointId: outcome.checkpointId }))
    }
    const last = steps.at(-1)
    expect(outcome, runId).toMatchObject(
      last?.calls.length ? { status: "limited", stopReason: "max_steps" } : { status: "succeeded", output: last?.text }
    )
  }

  const calls = callsOf(conversation).map(({ name, input }) => ({ name, input }))
  expect(ran.map(({ name, input }) => ({ name, input }))).toEqual(calls)
  expect(approved).toEqual(calls.filter(({ name }) => isWrite(name)))
  expect(prompts).toEqual(expectedPrompts(conversation))
  return { runs: conversation.exchanges.length, steps: prompts.length, keys: ran.map(({ key }) => key), approved }
}, Effect.scoped)

it.each(Object.entries(translators))("replays the support conversations through %s", async (name, provider) => {
  const replayed = await Effect.runPromise(Effect.forEach(conversations, (each) => replay(each, name, provider)))
  expect({
    conversations: replayed.length,
    runs: replayed.reduce((sum, { runs }) => sum + runs, 0),
    steps: replayed.reduce((sum, { steps }) => sum + steps, 0),
    distinctKeys: new Set(replayed.flatMap(({ keys }) => keys)).size,
    approvals: replayed.flatMap(({ approved }) => approved).length
  }).toEqual({ conversations: 50, runs: 370, steps: 642, distinctKeys: 282, approvals: 58 })
})
