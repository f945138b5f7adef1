import * as assert from "node:assert"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { AgentEvent } from "../../contract/AgentEvent.js"
import type { Attachment } from "../../contract/Attachment.js"
import type { OutputPart } from "../../contract/Message.js"
import { Agent, Harness } from "../../index.js"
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

const outputIn = (journal: ReadonlyArray<AgentEvent>): ReadonlyArray<OutputPart> =>
  journal.flatMap((event) => (event.kind === "model.completed" ? event.data.output : []))

const attaches = (attachment: Attachment & { readonly data: string }): Check =>
  Effect.fnUntraced(function* (start) {
    const trial = yield* start(["Seen"])
    expectStatus(yield* trial.activate(Harness.run(trial.agent, { ...task, attachments: [attachment] })), "succeeded")
    expectIncludes(trial.asked[0]?.prompt, attachment.data, `The ${attachment.type}`)
  })

const onePixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

const hostedSearch = {
  responses: [{ type: "web_search_call", id: "ws_1", status: "completed", action: { type: "search", query: "A1" } }],
  messages: [
    { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: { query: "A1" } },
    { type: "web_search_tool_result", tool_use_id: "srvtoolu_1", content: [] }
  ]
}

/** A check for each capability that can be shown from outside a provider. */
export const capabilityChecks: Readonly<Record<string, Check>> = {
  tools: Effect.fnUntraced(function* (start) {
    const order = 'é "quoted" \\ ✓'
    const trial = yield* start([
      { calls: [{ name: "lookup", input: { order: 1 } }] },
      { calls: [lookup(order)] },
      "Done"
    ])
    expectStatus(yield* trial.activate(Harness.run(trial.agent, task)), "succeeded")
    assert.deepStrictEqual(trial.ran, [`lookup ${order}`])
    expectIncludes(trial.asked[1]?.results, "order", "The reason why the input was refused")
  }),

  parallel_tool_calls: Effect.fnUntraced(function* (start) {
    const trial = yield* start([{ calls: [lookup("A1"), lookup("B2")] }, "Done"])
    expectStatus(yield* trial.activate(Harness.run(trial.agent, task)), "succeeded")
    assert.deepStrictEqual(trial.ran.toSorted(), ["lookup A1", "lookup B2"])
    for (const order of ["A1", "B2"]) expectIncludes(trial.asked[1]?.results, order, `The result for ${order}`)
  }),

  parallel_approvals: Effect.fnUntraced(function* (start) {
    const trial = yield* start([{ calls: [refund("A1"), refund("B2")] }, "Done"])
    const paused = expectStatus(yield* trial.activate(Harness.run(trial.agent, task)), "waiting_for_approval")
    assert.equal(paused.pending.length, 2, "Both calls should wait together")
    expectStatus(yield* decideAndResume(trial, paused, "approve"), "succeeded")
    assert.deepStrictEqual(trial.ran, ["refund A1", "refund B2"])
  }),

  streaming: Effect.fnUntraced(function* (start) {
    const trial = yield* start([{ text: ["One, ", "two, ", "three"] }])
    const items = Chunk.toReadonlyArray(yield* trial.activate(Stream.runCollect(Harness.stream(trial.agent, task))))
    const deltas = items.flatMap((item) => (item.kind === "text.delta" ? [item.text] : []))
    assert.equal(deltas.join(""), "One, two, three", "The text did not arrive as deltas")
  }),

  structured_output: Effect.fnUntraced(function* (start) {
    const trial = yield* start([{ output: { refundedCents: 250 } }])
    const agent = Agent.make("conformance", { instructions, output: Schema.Struct({ refundedCents: Schema.Number }) })
    const outcome = expectStatus(yield* trial.activate(Harness.run(agent, task)), "succeeded")
    assert.deepStrictEqual(outcome.output, { refundedCents: 250 })
    expectIncludes(trial.asked[0], "refundedCents", "The output schema")
  }),

  images: attaches({ type: "image", mediaType: "image/png", data: onePixel }),

  files: attaches({ type: "file", mediaType: "application/pdf", filename: "a.pdf", data: btoa("%PDF-1.4\n%%EOF\n") }),

  usage: Effect.fnUntraced(function* (start) {
    const trial = yield* start([
      { calls: [lookup("A1")], usage: { inputTokens: 101, outputTokens: 13 } },
      { text: "Done", usage: { inputTokens: 211, outputTokens: 7 } }
    ])
    const { usage } = expectStatus(yield* trial.activate(Harness.run(trial.agent, task)), "succeeded")
    assert.deepStrictEqual([usage.inputTokens, usage.outputTokens, usage.estimated], [312, 20, false])
  }),

  prompt_caching: Effect.fnUntraced(function* (start) {
    const trial = yield* start([{ text: "Done", usage: { inputTokens: 900, cachedInputTokens: 700, outputTokens: 5 } }])
    const { usage } = expectStatus(yield* trial.activate(Harness.run(trial.agent, task)), "succeeded")
    assert.deepStrictEqual([usage.inputTokens, usage.cachedInputTokens], [900, 700])
  }),

  reasoning: Effect.fnUntraced(function* (start) {
    const reasoning = "A refund is due."
    const trial = yield* start([{ reasoning, calls: [refund("A1")] }, "Done"])
    const paused = yield* trial.activate(Harness.run(trial.agent, task))
    expectStatus(yield* decideAndResume(trial, paused, "approve"), "succeeded")
    const recorded = outputIn(yield* trial.journal).flatMap((part) => (part.type === "reasoning" ? [part.text] : []))
    assert.equal(recorded.join(""), reasoning, "The reasoning was not recorded")
    // Whether Chat Completions takes reasoning back depends on the vendor.
    if (trial.asked[1]?.request?.path === "/v1/chat/completions") return
    expectIncludes(trial.asked[1]?.prompt, reasoning, "The signed reasoning")
  }),

  history: Effect.fnUntraced(function* (start) {
    const trial = yield* start(["It ships on Monday", "You are welcome"])
    const first = { ...task, sessionId: "session" }
    expectStatus(yield* trial.activate(Harness.run(trial.agent, first)), "succeeded")
    const second = { ...first, runId: "second", task: "Thank you" }
    expectStatus(yield* trial.activate(Harness.run(trial.agent, second)), "succeeded")
    expectIncludes(trial.asked[1]?.prompt, task.task, "The earlier task")
    expectIncludes(trial.asked[1]?.prompt, "It ships on Monday", "The earlier answer")
  }),

  server_sessions: Effect.fnUntraced(function* (start) {
    const trial = yield* start([{ calls: [refund("A1")] }, "Refunded", "You are welcome"])
    const first = { ...task, sessionId: "session" }
    expectStatus(
      yield* decideAndResume(trial, yield* trial.activate(Harness.run(trial.agent, first)), "approve"),
      "succeeded"
    )
    assert.match(JSON.stringify(yield* trial.journal), /resp_/, "The server's id for a response was not recorded")
    expectStatus(yield* trial.activate(Harness.run(trial.agent, { ...first, runId: "second" })), "succeeded")
    // Whichever side holds the history, the model must see all of it, and nothing twice.
    const roles = trial.asked[2]?.prompt.map((message) => message.role).filter((role) => role !== "system")
    assert.deepStrictEqual(roles, ["user", "assistant", "tool", "assistant", "user"])
  }),

  hosted_tools: Effect.fnUntraced(function* (start) {
    const trial = yield* start([
      ({ request }) => ({
        native: request?.path === "/v1/messages" ? hostedSearch.messages : hostedSearch.responses,
        calls: [lookup("A1")]
      }),
      "Done"
    ])
    expectStatus(yield* trial.activate(Harness.run(trial.agent, task)), "succeeded")
    assert.deepStrictEqual(trial.ran, ["lookup A1"])
    assert.ok(JSON.stringify(yield* trial.journal).includes("web_search"), "The hosted call was not recorded")
  }),

  hosted_tool_gating: Effect.fnUntraced(function* (start) {
    for (const verdict of ["approve", "reject"] as const) {
      const trial = yield* start([{ calls: [{ name: "erase", input: { page: 7 }, hosted: true }] }, "Done"])
      const paused = yield* trial.activate(Harness.run(trial.agent, task))
      expectStatus(yield* decideAndResume(trial, paused, verdict), "succeeded")
      const granted = trial.asked[1]?.results.map((result) => result.status === "completed")
      assert.deepStrictEqual(granted, [verdict === "approve"], `The verdict ${verdict} did not reach the model`)
    }
  }),

  deferred_calls: Effect.fnUntraced(function* (start) {
    const trial = yield* start([{ deferred: "ticket" }])
    const paused = expectStatus(yield* trial.activate(Harness.run(trial.agent, task)), "waiting_for_approval")
    assert.deepStrictEqual(
      paused.pending.map((entry) => entry.kind),
      ["deferred_model"]
    )
    const settle = Effect.forEach(paused.pending, ({ id }) =>
      Harness.settle({ ...requester, pendingId: id, candidate: "Late" })
    )
    yield* trial.activate(settle)
    const { tenantId, actorId } = requester
    const resumed = yield* trial.activate(
      Harness.resume(trial.agent, { tenantId, actorId, checkpointId: paused.checkpointId })
    )
    assert.equal(expectStatus(resumed, "succeeded").output, "Late")
    assert.equal(trial.asked.length, 1, "The model was asked again after its answer was settled")
  })
}
