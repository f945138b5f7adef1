import * as assert from "node:assert"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { Harness } from "../../index.js"
import {
  type Check,
  decideAndResume,
  expectIncludes,
  expectStatus,
  instructions,
  lookup,
  refund,
  requester,
  task
} from "./Trial.js"

const ABORT_TIMEOUT = "5 seconds"

/** What every provider that takes tools must do. */
export const scenarios: Readonly<Record<string, Check>> = {
  start: Effect.fnUntraced(function* (start) {
    const trial = yield* start([{ text: ["All is ", "well ✓"] }])
    const outcome = expectStatus(yield* trial.activate(Harness.run(trial.agent, task)), "succeeded")
    assert.equal(outcome.output, "All is well ✓")
    assert.equal(trial.asked.length, 1, "One answer should take one model call")
    assert.equal(outcome.usage.steps, 1)
    expectIncludes(trial.asked[0]?.prompt, instructions, "The instructions")
    expectIncludes(trial.asked[0]?.prompt, task.task, "The task")
  }),

  "tool proposal": Effect.fnUntraced(function* (start) {
    const trial = yield* start([{ calls: [lookup("A1")] }, "Found it"])
    const outcome = expectStatus(yield* trial.activate(Harness.run(trial.agent, task)), "succeeded")
    assert.deepStrictEqual(trial.ran, ["lookup A1"])
    expectIncludes(trial.asked[0]?.tools, "lookup", "The tool's definition")
    expectIncludes(trial.asked[1]?.results, "lookup of A1 is done", "The tool's result")
    assert.equal(outcome.output, "Found it")
  }),

  "approval pause": Effect.fnUntraced(function* (start) {
    const trial = yield* start([{ calls: [refund("A1")] }, "Not refunded"])
    const paused = expectStatus(yield* trial.activate(Harness.run(trial.agent, task)), "waiting_for_approval")
    const waiting = paused.pending.map((entry) => entry.kind === "approval" && [entry.tool, entry.input])
    assert.deepStrictEqual(waiting, [["refund", { order: "A1" }]])
    assert.equal(trial.asked.length, 1, "The model was called while an approval was pending")
    expectStatus(yield* decideAndResume(trial, paused, "reject"), "succeeded")
    expectIncludes(trial.asked[1]?.results, "rejected", "The rejection")
    assert.deepStrictEqual(trial.ran, [])
  }),

  resume: Effect.fnUntraced(function* (start) {
    const trial = yield* start([{ calls: [lookup("A1")] }, { calls: [refund("A1")] }, "Refunded"])
    const paused = yield* trial.activate(Harness.run(trial.agent, task))
    const outcome = expectStatus(yield* decideAndResume(trial, paused, "approve"), "succeeded")
    assert.deepStrictEqual(trial.ran, ["lookup A1", "refund A1"])
    assert.equal(trial.asked.length, 3, "A resumed run should not ask the model again what it has answered")
    expectIncludes(trial.asked[2]?.prompt, "lookup of A1 is done", "The result from before the pause")
    expectIncludes(trial.asked[2]?.results, "refund of A1 is done", "The approved call's result")
    assert.equal(outcome.output, "Refunded")
    assert.equal(outcome.usage.steps, 3)
  }),

  limit: Effect.fnUntraced(function* (start) {
    const trial = yield* start(({ turn }) => ({ calls: [lookup(`A${turn}`)] }))
    const budget = { maxSteps: 2, maxOutputTokens: 2_000 }
    const outcome = expectStatus(yield* trial.activate(Harness.run(trial.agent, { ...task, budget })), "limited")
    assert.equal(outcome.stopReason, "max_steps")
    assert.equal(trial.asked.length, 2, "The model was called without a permit")
    for (const { maxOutputTokens = Number.POSITIVE_INFINITY } of trial.asked) {
      assert.ok(maxOutputTokens <= budget.maxOutputTokens, "The budget's output cap did not reach the model")
    }
  }),

  cancellation: Effect.fnUntraced(function* (start) {
    const trial = yield* start([{ text: ["Let me", " see"], hang: true, cutAfter: 2 }])
    const running = yield* Effect.forkScoped(trial.activate(Harness.run(trial.agent, task)))
    yield* Effect.raceFirst(trial.server?.awaitHang ?? trial.firstAsked, Fiber.join(running))
    yield* trial.activate(Harness.cancel(requester))
    expectStatus(yield* Fiber.join(running), "cancelled")
    const aborted = yield* Effect.isSuccess(Effect.timeout(trial.server?.awaitAbort ?? Effect.void, ABORT_TIMEOUT))
    assert.ok(aborted, "The run was cancelled, and its HTTP request was not aborted")
  }),

  failure: Effect.fnUntraced(function* (start) {
    const trial = yield* start([{ calls: [lookup("A1")] }, { error: "invalid_request" }])
    const { error, usage } = expectStatus(yield* trial.activate(Harness.run(trial.agent, task)), "failed")
    assert.equal(error._tag === "ModelError" ? error.reason : error._tag, "invalid_request")
    assert.deepStrictEqual(trial.ran, ["lookup A1"])
    assert.equal(usage.steps, trial.asked.length, "A model call was not recorded")
  })
}
