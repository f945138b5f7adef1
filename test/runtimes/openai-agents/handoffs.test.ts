import { it } from "@effect/vitest"
import { Agent, handoff } from "@openai/agents"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Harness, Policy } from "effect-harness"
import { OpenAiAgentsExtensions as Extensions } from "effect-harness/openai-agents"
import { FakeProvider } from "effect-harness/testing"
import { expect } from "vitest"
import { call, instructionsIn, resultsIn, world } from "./support.js"

const billing = () => new Agent({ name: "Billing", instructions: "Bill." })
const triage = (...handoffs) => new Agent({ name: "Triage", instructions: "Sort.", handoffs })
const transfer = call("transfer_to_Billing")
const refund = call("refund", { order: "A1" })

it.scopedLive("a refund after a handoff waits for approval, and resumes with the agent that proposed it", () =>
  Effect.gen(function* () {
    const heard: Array<string> = []
    const agent = triage(handoff(billing(), { onHandoff: () => void heard.push("onHandoff") }))
    agent.on("agent_handoff", (_, next) => heard.push(`listener ${next.name}`))
    const { run, answer, refunds, asked, journal } = yield* world([transfer, refund, "Refunded"], { agent })

    const paused = yield* run()
    expect(paused.pending).toMatchObject([{ kind: "approval", tool: "refund", input: { order: "A1" } }])
    expect(refunds).toEqual([])
    expect(yield* answer(paused)).toMatchObject({ status: "succeeded", output: "Refunded", usage: { steps: 3 } })

    expect(refunds).toEqual(["A1"])
    expect(heard).toEqual(["onHandoff", "listener Billing"])
    expect(asked.map(instructionsIn)).toEqual(["Help.\n\nSort.", "Help.\n\nBill.", "Help.\n\nBill."])
    const events = yield* journal
    expect(events.flatMap(Extensions.handoff.readAll)).toEqual([{ from: "Triage", to: "Billing" }])
    expect(events.flatMap(Extensions.response.readAll).map(({ agent }) => agent)).toEqual([
      "Triage",
      "Billing",
      "Billing"
    ])
    expect(events.find(({ kind }) => kind === "run.paused").data.reference).toBeUndefined()
  })
)

it.scopedLive("what an input filter hides stays hidden after a resume", () =>
  Effect.gen(function* () {
    const inputFilter = () => ({ inputHistory: "An order", preHandoffItems: [], newItems: [] })
    const agent = triage(handoff(billing(), { inputFilter }))
    const { run, answer, asked } = yield* world(
      (question) => (instructionsIn(question).endsWith("Sort.") ? transfer : question.turn === 0 ? refund : "Done"),
      { agent }
    )
    expect((yield* answer(yield* run({ task: "My card is 4242" }))).status).toBe("succeeded")
    expect(asked.map(({ prompt }) => JSON.stringify(prompt).includes("4242"))).toEqual([true, false, false])
  })
)

it.scopedLive("a handoff that policy denies leaves the first agent in charge, and says why", () =>
  Effect.gen(function* () {
    const heard = []
    const inputFilter = () => ({ inputHistory: "Filtered", preHandoffItems: [], newItems: [] })
    const agent = triage(handoff(billing(), { onHandoff: () => void heard.push("onHandoff"), inputFilter }))
    const nativePolicy = { transfer_to_Billing: Policy.deny("billing is closed") }
    const { run, asked } = yield* world([transfer, instructionsIn], { agent }, { nativePolicy })
    expect(yield* run()).toMatchObject({ output: "Help.\n\nSort." })
    expect(resultsIn(asked[1])).toEqual(["Denied: billing is closed"])
    expect(heard).toEqual([])
  })
)

it.scopedLive("of two handoffs in one response, only the first is taken", () =>
  Effect.gen(function* () {
    const agent = triage(billing(), new Agent({ name: "Legal" }))
    const both = { calls: [{ name: "transfer_to_Billing" }, { name: "transfer_to_Legal" }] }
    const { run, answer, journal } = yield* world([both, refund, instructionsIn], { agent })
    expect(yield* answer(yield* run())).toMatchObject({ output: "Help.\n\nBill." })
    expect((yield* journal).flatMap(Extensions.handoff.readAll)).toEqual([{ from: "Triage", to: "Billing" }])
  })
)

it.scopedLive("an agent cannot call a tool that it was not given", () =>
  Effect.gen(function* () {
    const { run, asked, refunds } = yield* world(
      [refund, transfer, refund, "Done"],
      { agent: triage(billing()), tools: { Billing: ["refund"] } },
      { policy: { refund: Policy.allow } }
    )
    expect((yield* run()).status).toBe("succeeded")
    expect(asked[0].tools).toEqual(["transfer_to_Billing"])
    expect(resultsIn(asked[1])).toEqual(["Error: this agent has no tool named refund"])
    expect(refunds).toEqual(["A1"])
  })
)

it.scopedLive("an approved call still runs when its handoff has been removed meanwhile", () =>
  Effect.gen(function* () {
    let agent = triage(billing())
    const { run, answer, refunds } = yield* world([transfer, refund, "Refunded"], () => ({ agent }))
    const paused = yield* run()
    agent = triage()
    expect(yield* answer(paused)).toMatchObject({ output: "Refunded" })
    expect(refunds).toEqual(["A1"])
  })
)

it.scopedLive("the harness's output schema holds after a handoff, and a bad answer is repaired", () =>
  Effect.gen(function* () {
    const { run, asked } = yield* world(
      [transfer, "Five dollars", { output: { cents: 500 } }],
      { agent: triage(billing()) },
      { output: Schema.Struct({ cents: Schema.Int }) }
    )
    expect(yield* run()).toMatchObject({ status: "succeeded", output: { cents: 500 } })
    expect(asked[1].outputSchema).toMatchObject({ required: ["cents"] })
  })
)

it.scopedLive("a run paused after a handoff migrates to a plain model, which never sees the handoff", () =>
  Effect.gen(function* () {
    const { agent, run, decide, harness, refunds } = yield* world([transfer, refund], { agent: triage(billing()) })
    const paused = yield* run()
    yield* decide(paused, "approve")
    const resume = { tenantId: "acme", actorId: "sam", checkpointId: paused.checkpointId, migrate: true }
    const outcome = yield* Harness.resume(agent, resume).pipe(
      Effect.provide(FakeProvider.layer(({ prompt }) => JSON.stringify(prompt))),
      Effect.provide(harness)
    )
    expect(outcome.output).toContain("refunded")
    expect(outcome.output).not.toContain("transfer_to")
    expect(refunds).toEqual(["A1"])
  })
)

it.scopedLive("a run paused on a plain model migrates here, even if that model repeats its call ids", () =>
  Effect.gen(function* () {
    const { agent, on, decide, harness, refunds, asked } = yield* world(
      [null, null, "Done"],
      {},
      {
        policy: { refund: ({ input }) => (input.order === "A1" ? Policy.allow : Policy.ask("large")) }
      }
    )
    const script = ["A1", "B2"].map((order) => ({ calls: [{ id: "0", name: "refund", input: { order } }] }))
    const paused = yield* Harness.run(agent, { tenantId: "acme", actorId: "sam", runId: "r1", task: "Refund" }).pipe(
      Effect.provide(FakeProvider.layer(script)),
      Effect.provide(harness)
    )
    yield* decide(paused, "approve")
    const resume = { tenantId: "acme", actorId: "sam", checkpointId: paused.checkpointId, migrate: true }
    expect(yield* on(Harness.resume(agent, resume))).toMatchObject({ output: "Done" })
    expect(refunds).toEqual(["A1", "B2"])
    expect(resultsIn(asked[0])).toEqual(["refunded"])
  })
)
