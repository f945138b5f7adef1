import { Effect, Layer, ManagedRuntime } from "effect"
import { Agent, Harness, Policy, RunStore, Tool } from "effect-harness"
import { Eval, Replay } from "effect-harness/eval"
import { FakeProvider } from "effect-harness/testing"
import { afterAll, beforeAll, expect, it } from "vitest"
import { type Conversation, callsOf, conversations, instructions, isWrite, stepsOf } from "./conversations.js"

const tenantId = "airline"
const allCalls = conversations.flatMap(callsOf)

const airline = (run: () => Effect.Effect<string, unknown>, policy: Record<string, Policy.Decision> = {}) => {
  const tools = [...new Set(allCalls.map(({ name }) => name))].map((name) =>
    Tool.fromJsonSchema(name, {
      description: name,
      inputSchema: { type: "object" },
      effect: isWrite(name) ? "write" : "read",
      run
    })
  )
  return Agent.make("airline", { instructions, tools, policy })
}

/** Stores a conversation as a session, with every write approved. */
const store = (conversation: Conversation) => {
  const results = callsOf(conversation).map(({ result }) => result)
  const agent = airline(() => {
    const result = results.shift() ?? ""
    return result.startsWith("Error") ? Effect.fail(new Tool.Rejected(result)) : Effect.succeed(result)
  })
  return Effect.gen(function* () {
    for (const [n, { task, steps }] of conversation.exchanges.entries()) {
      const key = { tenantId, runId: `${conversation.id}/${n}` }
      // Some recordings stop at a tool's result. The budget stops those runs in the same place.
      const budget = { maxSteps: steps.length }
      let outcome = yield* Harness.run(agent, { ...key, actorId: "customer", sessionId: conversation.id, task, budget })
      while (outcome.status === "waiting_for_approval") {
        for (const { id } of outcome.pending)
          yield* Harness.decide({ ...key, actorId: "lead", pendingId: id, verdict: "approve" })
        outcome = yield* Harness.resume(agent, { tenantId, actorId: "lead", checkpointId: outcome.checkpointId })
      }
    }
  }).pipe(
    Effect.provide(
      FakeProvider.layer(stepsOf(conversation).map(({ text, calls }) => ({ text: text || undefined, calls })))
    )
  )
}

const runtime = ManagedRuntime.make(Layer.provideMerge(Harness.layer, RunStore.layerMemory))
// The sleep lets the test runner's own messages through.
beforeAll(() => runtime.runPromise(Effect.forEach(conversations, (each) => Effect.delay(store(each), 1))))
afterAll(() => runtime.dispose())

let executed = 0
const mustNotRun = () => Effect.sync(() => `execution ${++executed}`)
const sessions = Effect.forEach(conversations, ({ id }) => Replay.loadSession({ tenantId, sessionId: id }))

it("lists exactly the cancellations under a policy that denies them, and executes nothing", async () => {
  const before = await runtime.runPromise(sessions)
  const agent = airline(mustNotRun, { cancel_reservation: Policy.deny("cancellations are frozen") })
  const impact = await runtime.runPromise(Replay.whatIf(agent, Replay.stored({ tenantId })))

  const cancellations = conversations.flatMap(({ id, exchanges }) =>
    exchanges.flatMap(({ steps }, n) =>
      steps
        .flatMap(({ calls }) => calls)
        .filter(({ name }) => name === "cancel_reservation")
        .map(({ name, input }) => JSON.stringify([`${id}/${n}`, name, input, "ask", "deny"]))
    )
  )
  const listed = impact.changes.map((change) =>
    JSON.stringify(
      change.kind === "policy"
        ? [change.runId, change.tool, change.input, change.before.verdict, change.after.verdict]
        : change
    )
  )
  expect(listed.sort()).toEqual(cancellations.sort())
  expect({ ...impact, changes: listed.length, executed }).toEqual({
    runs: 370,
    calls: 282,
    otherRuns: 0,
    changes: 14,
    executed: 0
  })
  expect(await runtime.runPromise(sessions)).toEqual(before)
})

it("lists nothing under the policy that they ran with", async () => {
  const impact = await runtime.runPromise(Replay.whatIf(airline(mustNotRun), Replay.stored({ tenantId })))
  expect(impact).toMatchObject({ calls: 282, changes: [] })
})

it("turns each conversation into a case that passes on one provider playing them all back", async () => {
  const stored = await runtime.runPromise(sessions)
  const cases = stored.map((session) => Replay.toCase(session))
  const report = await Effect.runPromise(
    Eval.run({ agent: airline(mustNotRun), cases, providers: { recorded: Replay.layer(stored.flat()) } })
  )
  const trials = report.scorecards[0]?.cases.flatMap(({ trials }) => trials) ?? []
  expect(trials.map(({ status, error, usage }) => [status, error, usage.steps, usage.toolCalls])).toEqual(
    conversations.map((each) => ["passed", undefined, stepsOf(each).length, callsOf(each).length])
  )
  expect(executed).toBe(0)
})
