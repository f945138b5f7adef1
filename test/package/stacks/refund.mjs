// The refund example on the Promise entry. Each process takes the run one step further, in each store.
import { createHarness, defineAgent, defineTool, Policy, RunNotFound } from "effect-harness/promise"
import { input } from "./input.mjs"

const refund = defineTool("refund", {
  description: "Refund part or all of an order",
  input,
  effect: "write",
  run: async ({ cents, currency }) => console.log(`Paid ${cents.toFixed()} ${currency.toUpperCase()}`)
})

const support = defineAgent("support", {
  instructions: "Resolve the customer's ticket.",
  tools: [refund],
  policy: { refund: ({ input }) => (input.cents > 10_000 ? Policy.ask("over $100") : Policy.allow) }
})

/** It first proposes an amount that the schema's refinement refuses. @type {import("effect-harness/promise").ModelAdapter} */
const adapter = async ({ prompt }) => {
  const cents = [-1, 18_000][prompt.filter(({ role }) => role === "tool").length]
  return cents ? { output: [{ type: "tool-call", id: "c1", name: "refund", input: { cents } }] } : "Refunded"
}

/** @param {string} postgres */
export const main = async (postgres) => {
  for (const store of [{ sqlite: "runs.db" }, { postgres }]) {
    const harness = await createHarness({ store, model: { id: "scripted", adapter } })
    const sam = { tenantId: "acme", actorId: "sam", runId: "r1" }
    const isNew = await harness.inspect(sam).then(
      () => false,
      (error) => error instanceof RunNotFound
    )
    let outcome = await harness.run(support, { ...sam, task: "Refund $180" })
    if (!isNew && outcome.status === "waiting_for_approval") {
      for (const { id } of outcome.pending) {
        await harness.decide({ ...sam, actorId: "kim", pendingId: id, verdict: "approve" })
      }
      outcome = await harness.resume(support, { ...sam, checkpointId: outcome.checkpointId })
    }
    const handle = harness.handler({ agents: [support], authenticate: () => undefined })
    console.log((await handle(new Request("http://localhost/health"))).ok && outcome.status)
    await harness.close()
  }
}
