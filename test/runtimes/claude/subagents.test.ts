import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Schema from "effect/Schema"
import { Agent, Harness, Policy, Tool } from "effect-harness"
import { ClaudeAgentExtensions } from "effect-harness/claude-agent"
import { expect, it } from "vitest"
import {
  clerk,
  delegate,
  lookup,
  makeWorld,
  refund,
  resultsIn,
  scenario,
  statusIs,
  ticket,
  withSubagent
} from "./world.js"

const instructions = "Help."

it(
  "stops the run when a subagent's tokens pass the budget",
  scenario(function* () {
    const costly = { calls: [lookup("A1")], usage: { inputTokens: 9_000, outputTokens: 2_000 } }
    const world = yield* makeWorld(() => withSubagent([{ calls: [delegate()] }, "Done"], [costly, "Checked"]), {
      subagents: { clerk }
    })
    const agent = Agent.make("support", { instructions, tools: world.tools, budget: { maxTotalTokens: 10_000 } })
    const { stopReason, usage } = statusIs(yield* world.on(Harness.run(agent, ticket)), "limited")
    expect([stopReason, usage.totalTokens, usage.steps]).toEqual(["max_total_tokens", 11_015, 2])
    // Each cap is what was left, less the estimate of its prompt.
    const caps = world.asked.map(({ maxOutputTokens = 0 }) => maxOutputTokens)
    expect(caps.map((cap, call) => cap > 9_800 && cap < 10_000 - 15 * call)).toEqual([true, true])
    expect(world.ran).toEqual([])
  })
)

it(
  "runs for a subagent only the tools that it was given, and keeps parallel subagents apart",
  scenario(function* () {
    const world = yield* makeWorld(
      () =>
        ({ request, turn }) => {
          const order = /order (\w+) only/.exec(JSON.stringify(request?.body.system))?.[1]
          if (order === undefined) return turn === 0 ? { calls: [delegate("a"), delegate("b")] } : "Done"
          return turn === 0 ? { calls: [lookup(order), refund(order)] } : "Checked"
        },
      {
        subagents: {
          a: { ...clerk, prompt: "Check order A1 only.", tools: ["lookup"] },
          b: { ...clerk, prompt: "Check order B2 only.", tools: ["lookup"] }
        }
      }
    )
    const agent = Agent.make("support", { instructions, tools: world.tools, policy: { refund: Policy.allow } })
    statusIs(yield* world.on(Harness.run(agent, ticket)), "succeeded")
    expect(world.ran.toSorted()).toEqual(["lookup A1", "lookup B2"])
    for (const order of ["A1", "B2"]) {
      const last = world.asked.findLast(({ prompt }) => JSON.stringify(prompt).includes(`order ${order} only`))
      expect(resultsIn(last)).toContainEqual({ status: "completed", output: `lookup of ${order} is done` })
    }
  })
)

it(
  "denies a subagent's call that needs approval, and pauses when the main agent makes it",
  scenario(function* () {
    const script = withSubagent(
      [{ calls: [delegate()] }, { calls: [refund("A1")] }, "Refunded"],
      [{ calls: [refund("A1")] }, "A refund is due, and I may not make it"]
    )
    const world = yield* makeWorld(() => script, { subagents: { clerk } })
    const paused = yield* world.on(Harness.run(Agent.make("support", { instructions, tools: world.tools }), ticket))
    expect(paused).toMatchObject({ pending: [{ tool: "refund" }], usage: { steps: 4 } })
    expect(resultsIn(world.asked[2])).toEqual([
      { status: "failed", reason: expect.stringMatching(/^Denied: .*cannot pause inside a subagent/) }
    ])
    expect(world.ran).toEqual([])
  })
)

it(
  "ends nested subagents at an uncertain write, and then tells the main agent all that they did",
  scenario(function* () {
    const pay = Tool.make("pay", {
      description: "Pays",
      input: Schema.Struct({}),
      effect: "write",
      run: () => Effect.fail("the connection was lost")
    })
    const inner = [{ calls: [lookup("A1"), refund("A1")] }, { calls: [{ name: "pay" }] }]
    const outer = withSubagent([{ calls: [delegate()] }, "Done"], [{ calls: [delegate("payer")] }])
    const world = yield* makeWorld(
      () => (context) =>
        (JSON.stringify(context.prompt[0]).includes("You pay.") && inner[context.turn]) || outer(context),
      { subagents: { clerk, payer: { description: "Pays", prompt: "You pay." } } }
    )
    const policy = { refund: Policy.allow, pay: Policy.allow }
    const agent = Agent.make("support", { instructions, tools: [...world.tools, pay], policy })
    const paused = yield* world.on(Harness.run(agent, ticket))
    expect(paused).toMatchObject({ pending: [{ kind: "uncertain_effect", tool: "pay" }] })

    statusIs(yield* world.on(Harness.resume(agent, yield* world.settle(paused, "done"))), "succeeded")
    expect([world.ran, world.asked.length]).toEqual([["lookup A1", "refund A1"], 5])
    expect(JSON.stringify(resultsIn(world.asked[4]))).toMatch(/was stopped.*refund of A1 is done.*- pay/)
    const subagents = (yield* world.journal).flatMap(ClaudeAgentExtensions.subagent.readAll)
    expect(subagents.map(({ status }) => status)).toEqual(["started", "started", "stopped", "stopped"])
  })
)

it(
  "starts a subagent that waited behind an approval, and never starts it again after a crash",
  scenario(function* () {
    const script = withSubagent(
      [{ calls: [refund("A1"), delegate()] }, "Done"],
      [{ calls: [refund("B2")] }, { hang: true }]
    )
    const world = yield* makeWorld(() => script, { subagents: { clerk } })
    const agent = Agent.make("support", {
      instructions,
      tools: world.tools,
      policy: { refund: ({ input }) => (input.order === "B2" ? Policy.allow : Policy.ask("a large refund")) }
    })
    const approved = yield* world.decide(yield* world.on(Harness.run(agent, ticket)))
    const running = yield* Effect.fork(world.on(Harness.resume(agent, approved)))
    yield* Effect.raceFirst(world.server.awaitHang, Fiber.join(running))
    yield* Fiber.interrupt(running)

    const { tenantId, actorId, runId } = ticket
    statusIs(yield* world.on(Harness.recover(agent, { tenantId, actorId, runId, force: true })), "succeeded")
    expect(world.ran).toEqual(["refund A1", "refund B2"])
    expect(JSON.stringify(resultsIn(world.asked.at(-1)))).toContain("may have done part of its work")
  })
)

it(
  "refuses an agent that needs what the manifest lacks, before any model call",
  scenario(function* () {
    const world = yield* makeWorld(() => ["Done"])
    const agent = Agent.make("support", { instructions, requires: ["subagents", "subagent_approvals", "handoffs"] })
    expect(yield* Effect.flip(world.on(Harness.run(agent, ticket)))).toMatchObject({
      _tag: "MissingCapabilities",
      missing: ["subagents", "subagent_approvals", "handoffs"]
    })
    expect(world.asked).toEqual([])
  })
)
