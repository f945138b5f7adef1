import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { Agent, Harness, Provider } from "effect-harness"
import { ClaudeAgentExtensions } from "effect-harness/claude-agent"
import { chatCompletionsAdapter } from "effect-harness/model/adapters"
import { expect, it } from "vitest"
import { claudeAt } from "./provider.js"
import { lookup, makeWorld, refund, resultsIn, scenario, statusIs, ticket } from "./world.js"

const instructions = "Help."

const plainModelAt = (url: string) =>
  Provider.layerModel(
    chatCompletionsAdapter((body, _call, { signal }) =>
      fetch(`${url}/v1/chat/completions`, { method: "POST", body: JSON.stringify(body), signal })
    ),
    { model: { id: "gpt-5-mini" } }
  )

// The SDK gives its context to older models inside the user's message, and to newer ones as a message of its own.
it.each(["claude-haiku-4-5", "claude-opus-4-8"])("keeps the prompt's prefix and the session over pauses on %s", (id) =>
  scenario(function* () {
    const turns = [{ calls: [refund("A1")] }, { calls: [refund("B2")] }, "Refunded", "You are welcome"]
    const world = yield* makeWorld(() => turns, { model: { id } })
    const agent = Agent.make("support", { instructions, tools: world.tools })
    const first = yield* world.on(Harness.run(agent, { ...ticket, sessionId: "chat" }))
    // The SDK tells the model that its folder has changed, and later that it has changed back.
    const elsewhere = claudeAt(world.server.url, { model: { id } })
    const second = yield* world.on(Harness.resume(agent, yield* world.decide(first)), elsewhere)
    const third = statusIs(yield* world.on(Harness.resume(agent, yield* world.decide(second))), "succeeded")
    const thanks = { ...ticket, sessionId: "chat", runId: "r2", task: "Thank you" }
    const fourth = statusIs(yield* world.on(Harness.run(agent, thanks)), "succeeded")

    // The first system block is a billing mark, which changes from one child to the next.
    const prompts = world.asked.map(({ prompt }) => prompt.slice(1))
    for (const [index, prompt] of prompts.slice(1).entries())
      expect(prompt.slice(0, prompts[index]?.length)).toEqual(prompts[index])
    const sessions = [first, second, third, fourth].map(({ providerMetadata }) =>
      Option.getOrThrow(ClaudeAgentExtensions.session.read(providerMetadata))
    )
    expect(new Set(sessions.map(({ sessionId }) => sessionId)).size).toBe(1)

    // So storage is linear: no pause stores the conversation, or the SDK's opening context, a second time.
    const journal = yield* world.journal
    expect(JSON.stringify(journal).split("refund of A1 is done")).toHaveLength(2)
    const contexts = journal.flatMap(ClaudeAgentExtensions.context.readAll)
    expect(contexts.map((context) => JSON.stringify(context).includes('"type":"model"'))).toEqual([true, false, false])
  })()
)

it(
  "migrates a paused run to a plain model and back",
  scenario(function* () {
    const turns = [{ reasoning: "A1 is due.", calls: [refund("A1")] }, { calls: [refund("B2")] }, "Refunded"]
    const world = yield* makeWorld(() => turns)
    const agent = Agent.make("support", { instructions, tools: world.tools })
    const plain = plainModelAt(world.server.url)
    const approved = yield* world.decide(yield* world.on(Harness.run(agent, ticket)))
    expect((yield* Effect.flip(world.on(Harness.resume(agent, approved), plain)))._tag).toBe("MigrationRequired")
    const moved = yield* world.on(Harness.resume(agent, { ...approved, migrate: true }), plain)
    statusIs(yield* world.on(Harness.resume(agent, { ...(yield* world.decide(moved)), migrate: true })), "succeeded")
    expect(world.ran).toEqual(["refund A1", "refund B2"])
    expect(world.server.requests.map(({ path }) => path)).toEqual([
      "/v1/messages",
      "/v1/chat/completions",
      "/v1/messages"
    ])
    expect(resultsIn(world.asked[2])).toEqual([
      { status: "completed", output: "refund of A1 is done" },
      { status: "completed", output: "refund of B2 is done" }
    ])
  })
)

it(
  "recovers a run whose owner went away during a model call",
  scenario(function* () {
    let hang = true
    const world = yield* makeWorld(() => [{ calls: [lookup("A1")] }, () => ({ hang, text: "Done" })])
    const agent = Agent.make("support", { instructions, tools: world.tools })
    const running = yield* Effect.fork(world.on(Harness.run(agent, ticket)))
    yield* Effect.raceFirst(world.server.awaitHang, Fiber.join(running))
    yield* Fiber.interrupt(running)
    hang = false
    const { tenantId, actorId, runId } = ticket
    statusIs(yield* world.on(Harness.recover(agent, { tenantId, actorId, runId, force: true })), "succeeded")
    expect(world.ran).toEqual(["lookup A1"])
    expect(resultsIn(world.asked[2])).toEqual([{ status: "completed", output: "lookup of A1 is done" }])
  })
)

it(
  "goes on with a session whose last run stopped after a tool, and adds no turn of its own",
  scenario(function* () {
    const world = yield* makeWorld(() => [{ calls: [lookup("A1")] }, "Done"])
    const agent = Agent.make("support", { instructions, tools: world.tools })
    const inSession = { ...ticket, sessionId: "chat" }
    statusIs(yield* world.on(Harness.run(agent, { ...inSession, budget: { maxSteps: 1 } })), "limited")
    statusIs(yield* world.on(Harness.run(agent, { ...inSession, runId: "r2", task: "Go on" })), "succeeded")
    expect(world.asked[1]?.prompt.map(({ role }) => role)).toEqual(["system", "user", "assistant", "tool", "user"])
    expect(world.asked[1]?.prompt.at(-1)?.content).toEqual([{ type: "text", text: "Go on" }])
  })
)

it(
  "asks again when the output does not fit its schema",
  scenario(function* () {
    const world = yield* makeWorld(() => [{ output: { cents: "many" } }, { output: { cents: 5 } }], {
      structuredOutput: "prompt"
    })
    const agent = Agent.make("support", { instructions, output: Schema.Struct({ cents: Schema.Int }) })
    expect(statusIs(yield* world.on(Harness.run(agent, ticket)), "succeeded").output).toEqual({ cents: 5 })
    expect(world.asked[0]?.outputSchema).toBeUndefined()
    expect(JSON.stringify(world.asked[1]?.prompt)).toMatch(/JSON Schema.*cents.*not accepted/)
  })
)
