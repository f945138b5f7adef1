import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Agent, Policy, Tool } from "effect-harness"
import { dollars, Orders } from "./Orders.js"

/** What one order can get back, over all its refunds, without a second person. */
export const FREE_CENTS = 10_000

export const lookupOrder = Tool.make("lookup_order", {
  description: "Find an order, with its total and what has been refunded so far, in cents",
  input: Schema.Struct({ orderId: Schema.String }),
  effect: "read",
  run: ({ orderId }, { tenantId }) => Orders.find(tenantId, orderId)
})

export const issueRefund = Tool.make("issue_refund", {
  description: "Refund part or all of an order",
  input: Schema.Struct({ orderId: Schema.String, cents: Schema.Int.pipe(Schema.positive()) }),
  output: Schema.Struct({ refundId: Schema.String }),
  effect: "write",
  describe: ({ cents, orderId }) => `Refund ${dollars(cents)} on order ${orderId}`,
  run: (input, { tenantId, idempotencyKey, approvedBy }) =>
    Orders.refund({ ...input, tenantId, idempotencyKey }, approvedBy ? Infinity : FREE_CENTS),
  reconcile: ({ orderId }, { tenantId, idempotencyKey }) => Orders.confirm(tenantId, orderId, idempotencyKey)
})

export const Resolution = Schema.Struct({
  action: Schema.Literal("refunded", "declined", "answered"),
  refundedCents: Schema.NonNegativeInt,
  reply: Schema.String
})
export type Resolution = typeof Resolution.Type

export const support = Agent.make("support", {
  instructions: "Resolve the customer's ticket. Look the order up before you refund it. Never retry a denied refund.",
  tools: [lookupOrder, issueRefund],
  output: Resolution,
  policy: {
    // Earlier refunds count, so splitting a large refund into small ones gains nothing.
    issue_refund: ({ input, tenantId }) =>
      Effect.map(Orders.find(tenantId, input.orderId), ({ totalCents, refundedCents }) => {
        const sum = refundedCents + input.cents
        if (sum > totalCents) return Policy.deny(`only ${dollars(totalCents - refundedCents)} is left to refund`)
        return sum > FREE_CENTS ? Policy.ask(`refunds on this order would reach ${dollars(sum)}`) : Policy.allow
      })
  },
  budget: { maxSteps: 12, maxToolCalls: 10, maxTotalTokens: 50_000, maxDuration: "2 minutes" },
  requires: ["tools"]
})
