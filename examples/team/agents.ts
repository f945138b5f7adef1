import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { Agent, Policy, type Provider, Quota, Tool } from "effect-harness"

const dollars = (cents: number): string => `$${(cents / 100).toFixed(2)}`

const refund = Tool.make("refund", {
  description: "Refund part or all of an order",
  input: Schema.Struct({ orderId: Schema.String, cents: Schema.Int.pipe(Schema.positive()) }),
  effect: "write",
  describe: ({ cents, orderId }) => `Refund ${dollars(cents)} on order ${orderId}`,
  run: ({ cents, orderId }) => Effect.as(Console.log(`Paid ${dollars(cents)} on order ${orderId}`), "paid")
})

const daily = Quota.make("refunds-per-order", { max: 50_000, per: "day" })

const payer = Agent.make("payer", {
  instructions: "Pay the refund that you are given, and nothing else.",
  tools: [refund],
  policy: {
    refund: ({ input }) =>
      input.cents > 10_000 ? Policy.ask({ reason: "over $100", roles: ["finance"], editable: ["cents"] }) : Policy.allow
  },
  quotas: { refund: ({ input }) => Quota.take(daily, { key: input.orderId, amount: input.cents }) }
})

/** A desk hands off to billing, which asks the customer what it lacks and delegates to a payer on its own provider. */
export const makeDesk = (payersProvider: Layer.Layer<Provider.Provider, unknown>): Agent.Agent => {
  const billing: Agent.Agent = Agent.make("billing", {
    instructions: "Resolve billing questions. Ask which order is meant, and have the payer make any refund.",
    tools: [Tool.askUser(), Agent.asTool(payer, { description: "Pays refunds", provider: payersProvider })],
    handoffs: () => [desk]
  })
  const desk: Agent.Agent = Agent.make("desk", {
    instructions: "Greet the customer, and hand anything about money to billing.",
    handoffs: [billing],
    budget: { maxSteps: 20 }
  })
  return desk
}
