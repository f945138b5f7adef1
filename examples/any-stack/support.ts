// An agent with no Effect in it: zod, async functions and the Promise entry.
import { defineAgent, defineTool, Policy } from "effect-harness/promise"
import { z } from "zod"

const refund = defineTool("refund", {
  description: "Refund part or all of an order",
  input: z.object({ orderId: z.string(), cents: z.int().positive() }),
  effect: "write",
  describe: ({ cents, orderId }) => `Refund $${cents / 100} on order ${orderId}`,
  run: async ({ cents }) => console.log(`Paid ${cents} cents`)
})

export const support = defineAgent("support", {
  instructions: "Resolve the customer's ticket.",
  tools: [refund],
  policy: {
    refund: ({ input }) =>
      input.cents > 10_000 ? Policy.ask({ reason: "over $100", roles: ["finance"] }) : Policy.allow
  }
})
