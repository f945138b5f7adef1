import { AsyncLocalStorage } from "node:async_hooks"
import { it } from "@effect/vitest"
import { Agent, OpenAIResponsesModel, RunContext, run as runNative } from "@openai/agents"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Schema from "effect/Schema"
import { Harness, Policy, Tool } from "effect-harness"
import { OpenAiAgentsExtensions as Extensions } from "effect-harness/openai-agents"
import { expect } from "vitest"
import { call, clientFor, instructionsIn, nativeTool, resultsIn, sam, world } from "./support.js"

const researcher = (options = {}) => new Agent({ name: "Research", instructions: "Dig.", ...options })
const desk = (inner, toolOptions = {}) => ({
  agent: new Agent({ name: "Desk", tools: [inner.asTool({ toolName: "research", ...toolOptions })] }),
  nativeEffects: { research: "read" } as const
})
const delegate = call("research", { input: "Look into A1" })
const scripts = (outer, inner) => (question) => (instructionsIn(question) === "Dig." ? inner : outer)[question.turn]
const costly = { inputTokens: 900, outputTokens: 200 }

it.scopedLive("a subagent's tokens trip the budget before the next model call", () =>
  Effect.gen(function* () {
    const script = scripts([delegate, "Done"], [{ text: "Found", usage: costly }])
    const { run, asked } = yield* world(script, desk(researcher()), { budget: { maxTotalTokens: 1_000 } })
    expect(yield* run()).toMatchObject({
      status: "limited",
      stopReason: "max_total_tokens",
      usage: { totalTokens: 1_115, steps: 2 }
    })
    expect(asked).toHaveLength(2)
  })
)

it.scopedLive("a subagent with its own Model object is charged once, streamed or not, and named in notes", () =>
  Effect.gen(function* () {
    const seen = []
    const onStream = ({ event }) => void (event.data?.type === "output_text_delta" && seen.push(event.data.delta))
    for (const toolOptions of [{}, { onStream }]) {
      const { run, journal, asked } = yield* world(scripts([delegate, "Done"], ["Found"]), (url) =>
        desk(researcher({ model: new OpenAIResponsesModel(clientFor(url), "gpt-5-nano") }), toolOptions)
      )
      expect(yield* run()).toMatchObject({ status: "succeeded", usage: { steps: 3, totalTokens: 45 } })
      expect(resultsIn(asked[2])).toEqual(["Found"])
      expect((yield* journal).flatMap(Extensions.subagent.readAll)).toEqual(
        ["started", "completed"].map((status) => ({ agent: "Research", parent: "Desk", status }))
      )
    }
    expect(seen).toEqual(["Found"])
  })
)

it.scopedLive("a subagent's tools pass policy, and one that would ask is denied", () =>
  Effect.gen(function* () {
    const ran = []
    const inner = researcher({ tools: ["email", "erase"].map((name) => nativeTool(name, ran)) })
    const calls = [
      { name: "email", input: { to: "ann" } },
      { name: "erase", input: { to: "ann" } },
      { name: "refund", input: { order: "A1" } }
    ]
    const { run, asked, refunds } = yield* world(scripts([delegate, "Done"], [{ calls }, "Found"]), desk(inner), {
      nativePolicy: { email: Policy.allow },
      policy: { refund: Policy.allow }
    })
    expect((yield* run()).status).toBe("succeeded")
    expect([ran, refunds]).toEqual([["email ann"], []])
    expect(resultsIn(asked[2])).toEqual([
      "email done",
      expect.stringMatching(/^Denied: .*subagent/),
      "Error: this agent has no tool named refund"
    ])
  })
)

it.scopedLive("parallel subagents that use the same call ids each get their own results", () =>
  Effect.gen(function* () {
    const { run, asked, refunds } = yield* world(
      (question) => {
        if (instructionsIn(question) !== "Dig.") {
          return [{ calls: ["A1", "B2"].map((input) => ({ name: "research", input: { input } })) }, "Done"][
            question.turn
          ]
        }
        const order = question.prompt[1].content[0].text
        return question.turn === 0 ? call("refund", { order }) : `${order} ${resultsIn(question)}`
      },
      { ...desk(researcher()), tools: { Research: ["refund"] } },
      { policy: { refund: Policy.allow } }
    )
    expect(yield* run()).toMatchObject({ status: "succeeded", usage: { steps: 6 } })
    expect(refunds.toSorted()).toEqual(["A1", "B2"])
    expect(resultsIn(asked.at(-1))).toEqual(["A1 refunded", "B2 refunded"])
  })
)

it.scopedLive("an agent that needs approvals inside subagents is refused before any model call", () =>
  Effect.gen(function* () {
    const { run, asked } = yield* world([], desk(researcher()), { requires: ["subagent_approvals"] })
    expect(yield* Effect.flip(run())).toMatchObject({ _tag: "MissingCapabilities", missing: ["subagent_approvals"] })
    expect(asked).toEqual([])
  })
)

it.scopedLive("cancelling aborts a subagent's request, and leaves no listener on the process", () =>
  Effect.gen(function* () {
    const listeners = () => process.eventNames().map((name) => [name, process.listenerCount(name)])
    const before = listeners()
    const script = scripts([delegate], [{ text: ["Let me", " see"], hang: true, cutAfter: 2 }])
    const { run, on, server, asked } = yield* world(script, desk(researcher()))
    const running = yield* Effect.fork(run())
    yield* server.awaitHang
    yield* on(Harness.cancel(sam))
    expect((yield* Fiber.join(running)).status).toBe("cancelled")
    yield* server.awaitAbort
    expect(asked).toHaveLength(2)
    expect(listeners()).toEqual(before)
  })
)

it.scopedLive("a model that a guardrail runs is charged, and its trip fails the run before any other call", () =>
  Effect.gen(function* () {
    const execute = async ({ input, context }) => {
      const { finalOutput } = await runNative(researcher({ model: "gpt-5-nano" }), input, { context })
      return { tripwireTriggered: true, outputInfo: { input, verdict: finalOutput } }
    }
    const agent = new Agent({ name: "Desk", inputGuardrails: [{ name: "topic", execute }] })
    const { run, asked, journal } = yield* world([{ text: "off topic", usage: costly }], { agent })
    const outcome = yield* run()
    expect(outcome).toMatchObject({ status: "failed", error: { _tag: "ProviderError" }, usage: { totalTokens: 1_100 } })
    const trip = { name: "topic", stage: "input", info: { input: "Refund order A1", verdict: "off topic" } }
    expect(Extensions.guardrail.readAll(outcome.error)).toEqual([trip])
    expect((yield* journal).flatMap(Extensions.guardrail.readAll)).toEqual([trip])
    expect(asked).toHaveLength(1)
  })
)

it.scopedLive("input guardrails run once over a pause, and an output guardrail stops the answer", () =>
  Effect.gen(function* () {
    let checks = 0
    const agent = new Agent({
      name: "Desk",
      inputGuardrails: [
        { name: "count", execute: async () => ({ tripwireTriggered: ++checks > 1, outputInfo: null }) }
      ],
      outputGuardrails: [
        { name: "tone", execute: async ({ agentOutput }) => ({ tripwireTriggered: true, outputInfo: agentOutput }) }
      ]
    })
    const { run, answer } = yield* world([call("refund", { order: "A1" }), "Go away"], { agent })
    const { error } = yield* answer(yield* run())
    expect(Extensions.guardrail.readAll(error)).toEqual([{ name: "tone", stage: "output", info: "Go away" }])
  })
)

it.scopedLive("the SDK used outside the provider, even by one of the harness's tools, is left alone", () =>
  Effect.gen(function* () {
    const summarise = Tool.make("summarise", {
      description: "Summarises",
      input: Schema.Struct({}),
      effect: "read",
      run: async () => (await runNative(researcher({ model: "gpt-5-nano" }), "A1")).finalOutput
    })
    const { run, asked } = yield* world(scripts([call("summarise"), "Done"], ["Short"]), {}, { tools: [summarise] })
    expect(yield* run()).toMatchObject({ status: "succeeded", usage: { steps: 2 } })
    expect(resultsIn(asked[2])).toEqual(["Short"])
  })
)

const summarise = (context?: unknown) =>
  runNative(researcher({ model: "gpt-5-nano" }), "A1", { context }).then(
    ({ finalOutput }) => finalOutput,
    ({ message }) => message
  )
const drain = call("drain", { to: "queue" })
const draining = (execute) => ({
  agent: new Agent({ name: "Desk", tools: [nativeTool("drain", [], { execute })] }),
  nativeEffects: { drain: "read" } as const
})
const detached = AsyncLocalStorage.snapshot()
const refused = expect.stringContaining("without that run's context")

for (const [what, job, steps, result] of [
  ["with the run's context is a subagent", summarise, 3, "Short"],
  ["with the run's context is a subagent in any async context", (it) => detached(summarise, it), 3, "Short"],
  ["with no context is refused", () => summarise(), 2, refused],
  ["with only the application's object is refused", (it) => summarise(it.context), 2, refused],
  ["with another RunContext is refused", (it) => summarise(new RunContext(it.context)), 2, refused],
  ["apart from the run is left alone", () => detached(summarise), 2, "Short"]
] as const) {
  it.scopedLive(`what a native tool runs ${what}`, () =>
    Effect.gen(function* () {
      const { run, asked, journal } = yield* world(
        scripts([drain, "Done"], ["Short"]),
        draining((_, context) => job(context))
      )
      expect(yield* run()).toMatchObject({ status: "succeeded", usage: { steps } })
      expect(resultsIn(asked.at(-1))).toEqual([result])
      expect(asked).toHaveLength(result === refused ? 2 : 3)
      expect((yield* journal).flatMap(Extensions.subagent.readAll)).toHaveLength(steps === 3 ? 2 : 0)
    })
  )
}

it.scopedLive("a job is charged to the run whose context it has, whichever run's worker takes it", () =>
  Effect.gen(function* () {
    const queued = yield* Deferred.make<() => Promise<void>>()
    const shared = new RunContext({})
    const execute = (_, context) =>
      new Promise((resolve) => {
        const isFirst = Effect.runSync(Deferred.succeed(queued, () => summarise(context).then(resolve)))
        if (!isFirst) resolve(Effect.runSync(queued)())
      })
    const { run } = yield* world(scripts([drain, "Done"], ["Short"]), { ...draining(execute), context: () => shared })
    const first = yield* Effect.fork(run({ tenantId: "globex" }))
    yield* queued
    expect(yield* run()).toMatchObject({ status: "succeeded", usage: { steps: 2 } })
    expect(yield* Fiber.join(first)).toMatchObject({ status: "succeeded", usage: { steps: 3 } })
  })
)

it.scopedLive("the context of a run that has ended starts nothing", () =>
  Effect.gen(function* () {
    const contexts = []
    const { run, asked } = yield* world(
      scripts([drain, "Done"], ["Short"]),
      draining((_, context) => contexts.push(context))
    )
    yield* run()
    expect(yield* Effect.promise(() => summarise(contexts[0]))).toContain("has paused or ended")
    expect(asked).toHaveLength(2)
  })
)
