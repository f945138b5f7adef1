import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Schema } from "effect"
import { Agent, Audit, Harness, Policy, Tool } from "effect-harness"
import { FakeProvider, type ScriptContext } from "effect-harness/testing"
import { approve, inMemory, key, kinds, paused, request, sam, through, withStatus } from "../harness/desk.js"

class Till extends Context.Tag("Till")<Till, string>() {}

const makeTeam = (policy: Policy.Decision = Policy.allow) => {
  const paid: Array<string> = []
  const refund = Tool.make("refund", {
    description: "",
    input: Schema.Struct({}),
    effect: "write",
    run: () => Effect.map(Till, (till) => paid.push(till))
  })
  const note = Tool.make("note", {
    description: "",
    input: Schema.Struct({}),
    effect: "write",
    run: () => Effect.sync(() => paid.push("note"))
  })
  const billing: Agent.Agent = Agent.make("billing", {
    instructions: "You are billing.",
    tools: [refund],
    policy: { refund: policy },
    provide: ({ actorId }) => Layer.succeed(Till, `till of ${actorId}`),
    handoffs: () => [desk]
  })
  const desk: Agent.Agent = Agent.make("desk", {
    instructions: "You are the desk.",
    tools: [note],
    handoffs: [billing]
  })
  return { paid, desk, billing }
}

const whoAmI = ({ prompt, tools }: ScriptContext) => `${prompt[0]?.content} ${tools.join(",")}`
const toBilling = { calls: [{ name: "transfer_to_billing" }] }
const refunding = Effect.provide(FakeProvider.layer([toBilling, { calls: [{ name: "refund" }] }, whoAmI, whoAmI]))

it.effect(
  "the target has the run with its own instructions, tools, policy and services, and the session's next turn",
  () =>
    Effect.gen(function* () {
      const { desk, paid } = makeTeam()
      const output = "You are billing. refund,transfer_to_desk"
      expect(yield* Harness.run(desk, { ...request, sessionId: "s" })).toMatchObject({ output })
      expect(paid).toEqual(["till of sam"])
      expect(yield* Audit.record(key)).toMatchObject({ agent: "desk", handoffs: [{ from: "desk", to: "billing" }] })
      expect(yield* Harness.run(desk, { ...request, runId: "r2", sessionId: "s" })).toMatchObject({ output })
    }).pipe(refunding, inMemory())
)

it.effect("a pause after a handoff is resumed with the root agent, in another process", () =>
  Effect.gen(function* () {
    const { desk, billing, paid } = makeTeam(Policy.ask("money"))
    const pause = paused(yield* Harness.run(desk, request))
    yield* approve(pause.pendingId)
    expect(yield* Effect.flip(Harness.resume(billing, pause.resume))).toMatchObject({ _tag: "AgentMismatch" })
    const alone = Agent.make("desk", { instructions: "" })
    expect(yield* Effect.flip(Harness.resume(alone, pause.resume))).toMatchObject({
      message: expect.stringContaining("billing")
    })
    withStatus("succeeded", yield* through(() => ({}))(Harness.resume(desk, pause.resume)))
    expect(paid).toEqual(["till of sam"])
  }).pipe(refunding, inMemory())
)

it.effect("a handoff waits for the rest of its batch, and a second one in it fails", () =>
  Effect.gen(function* () {
    const { desk, paid } = makeTeam()
    const pause = paused(yield* Harness.run(desk, request))
    expect(yield* kinds()).not.toContain("agent.changed")
    yield* approve(pause.pendingId)
    expect(yield* Harness.resume(desk, pause.resume)).toMatchObject({ output: "completed,completed,failed" })
    expect(paid).toEqual(["note"])
  }).pipe(
    Effect.provide(
      FakeProvider.layer([
        { calls: [...toBilling.calls, { name: "note" }, ...toBilling.calls] },
        ({ results }) => results.map(({ status }) => status).join()
      ])
    ),
    inMemory()
  )
)

it.effect("policy gates a handoff, and the root's output schema stays", () =>
  Effect.gen(function* () {
    const { billing } = makeTeam()
    const front = (rule: Policy.Decision) =>
      Agent.make("front", {
        instructions: "Front.",
        handoffs: [billing],
        policy: { transfer_to_billing: rule },
        output: Schema.Struct({ by: Schema.String })
      })
    expect(yield* Harness.run(front(Policy.deny("closed")), request)).toMatchObject({ output: { by: "Front." } })
    expect(yield* Harness.run(front(Policy.allow), { ...request, runId: "r2" })).toMatchObject({
      output: { by: "You are billing." }
    })
  }).pipe(
    Effect.provide(FakeProvider.layer([toBilling, ({ prompt }) => ({ output: { by: String(prompt[0]?.content) } })])),
    inMemory()
  )
)

it.effect("agents that hand back and forth end at the limit", () =>
  Effect.gen(function* () {
    expect(yield* Harness.run(makeTeam().desk, request)).toMatchObject({
      error: { limit: "maxHandoffs" },
      usage: { steps: 11 }
    })
  }).pipe(Effect.provide(FakeProvider.layer(({ tools }) => ({ calls: [{ name: tools.at(-1) ?? "" }] }))), inMemory())
)

it.effect("a provider is refused at the start for what any reachable agent needs", () =>
  Effect.gen(function* () {
    const searcher = Agent.make("searcher", { instructions: "", requires: ["hosted_tools"] })
    const middle = Agent.make("middle", { instructions: "", tools: [Agent.asTool(searcher, { description: "" })] })
    const desk = Agent.make("desk", { instructions: "", handoffs: [middle] })
    expect(yield* Effect.flip(Harness.run(desk, request))).toMatchObject({ missing: ["hosted_tools"] })
    expect((yield* Harness.list(sam)).runs).toEqual([])
  }).pipe(refunding, inMemory())
)

it.effect("a retry goes on with the agent that had the run", () =>
  Effect.gen(function* () {
    const { desk } = makeTeam()
    withStatus("failed", yield* Effect.provide(Harness.run(desk, request), FakeProvider.layer([toBilling])))
    const outcome = yield* Effect.provide(
      Harness.retry(desk, { ...key, ...sam }),
      FakeProvider.layer([toBilling, whoAmI])
    )
    expect(outcome).toMatchObject({ output: expect.stringContaining("You are billing.") })
  }).pipe(inMemory())
)
