import { Console, Effect, Schema } from "effect"
import { Agent, Policy, Tool } from "effect-harness"

const orders: Readonly<Record<string, { item: string; cents: number }>> = {
  "1041": { item: "Ceramic dripper", cents: 2_400 },
  "1042": { item: "Espresso machine", cents: 90_000 }
}

const OrderId = Schema.Literal(...Object.keys(orders))

const lookupOrder = Tool.make("lookup_order", {
  description: "Find an order",
  input: Schema.Struct({ orderId: OrderId }),
  effect: "read",
  run: ({ orderId }) => Effect.succeed({ orderId, ...orders[orderId] })
})

const refund = Tool.make("refund", {
  description: "Refund an order",
  input: Schema.Struct({ orderId: OrderId, cents: Schema.Int }),
  effect: "write",
  describe: ({ orderId, cents }) => `Refund $${(cents / 100).toFixed(2)} on order ${orderId}`,
  run: ({ orderId, cents }) => Effect.as(Console.log(`Ledger: paid ${cents} cents on order ${orderId}`), "paid")
})

/** The customer confirms a small refund, and staff approve a large one. */
export const shop = Agent.make("shop", {
  instructions: "Help the customer with their orders. Ask which order they mean, if they have not said.",
  tools: [lookupOrder, refund, Tool.askUser()],
  policy: {
    refund: ({ input }) =>
      input.cents > 10_000
        ? Policy.ask({ reason: "It is above $100", roles: ["finance"] })
        : Policy.ask({ reason: "The order is closed once it is refunded", allowSelfApproval: true })
  }
})
