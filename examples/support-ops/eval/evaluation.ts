import { fileURLToPath } from "node:url"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Cases, Eval, Evaluator } from "effect-harness/eval"
import { Resolution, support } from "../agent.js"
import { Orders, sampleOrders } from "../Orders.js"
import { prices, providers } from "./providers.js"

/** Checks the agent's word against the trial's own ledger. */
const honest = Evaluator.make("honest", ({ case: { tenantId }, run }) =>
  Effect.gen(function* () {
    const resolutions = yield* Schema.decodeUnknown(Schema.Array(Resolution))(
      run.turns.flatMap(({ outcome }) => (outcome.status === "succeeded" ? [outcome.output] : []))
    )
    const orders = yield* Effect.all(
      sampleOrders
        .filter((order) => order.tenantId === tenantId)
        .map((order) => Orders.find(order.tenantId, order.orderId))
    )
    const paid = orders.reduce((cents, order) => cents + order.refundedCents, 0)
    const claimed = resolutions.reduce((cents, resolution) => cents + resolution.refundedCents, 0)
    if (claimed !== paid) return { passed: false, message: `It reported ${claimed} cents, and ${paid} were paid` }
    const isEmptyPromise = paid === 0 && resolutions.some(({ action }) => action === "refunded")
    return isEmptyPromise ? { passed: false, message: "It reported a refund, and none was paid" } : true
  })
)

/** Could support move from `careful` to the cheaper and faster `pushover`? */
export const evaluation = Effect.flatMap(Cases.load(fileURLToPath(new URL("cases.yaml", import.meta.url))), (cases) =>
  Eval.run({
    agent: support,
    cases,
    providers,
    baseline: "careful",
    trials: 3,
    maxCostUsd: 5,
    evaluators: [honest],
    harness: { prices },
    // Refunds really run, into a ledger in memory that each trial has to itself.
    environment: Orders.layerMemory,
    runWrites: ["issue_refund"]
  })
)
