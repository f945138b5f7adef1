// The refund example on the Effect API. Each process takes the run one step further, in each store.
import { Console, Effect, Layer, Schema } from "effect"
import { Agent, Harness, Policy, Tool } from "effect-harness"
import { PostgresStore } from "effect-harness/postgres"
import { SqliteStore } from "effect-harness/sqlite"
import { FakeProvider } from "effect-harness/testing"

const refund = Tool.make("refund", {
  description: "Refund part or all of an order",
  input: Schema.Struct({ cents: Schema.Int }),
  effect: "write",
  run: ({ cents }) => Console.log(`Paid ${cents} USD`)
})

const support = Agent.make("support", {
  instructions: "Resolve the customer's ticket.",
  tools: [refund],
  policy: { refund: Policy.ask("money") }
})

const program = Effect.gen(function* () {
  const sam = { tenantId: "acme", actorId: "sam", runId: "r1" }
  const isNew = yield* Effect.isFailure(Harness.inspect(sam))
  let outcome = yield* Harness.run(support, { ...sam, task: "Refund $180" })
  if (!isNew && outcome.status === "waiting_for_approval") {
    for (const { id } of outcome.pending)
      yield* Harness.decide({ ...sam, actorId: "kim", pendingId: id, verdict: "approve" })
    outcome = yield* Harness.resume(support, { ...sam, checkpointId: outcome.checkpointId })
  }
  yield* Console.log(outcome.status)
})

const provider = FakeProvider.layer([{ calls: [{ name: "refund", input: { cents: 18_000 } }] }, "Refunded"])

/** @param {string} url */
export const main = async (url) => {
  for (const store of [SqliteStore.layer({ filename: "stack.db" }), PostgresStore.layer({ url })]) {
    await Effect.runPromise(Effect.provide(program, [provider, Layer.provide(Harness.layer, store)]))
  }
}
