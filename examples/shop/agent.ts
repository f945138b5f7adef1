import { Layer, Schema } from "effect"
import { Agent, Policy, Tool } from "effect-harness"
import { CurrentUser } from "./CurrentUser.js"
import { Orders } from "./Orders.js"

const refund = Tool.make("refund", {
  description: "Refund the whole of an order",
  input: Schema.Struct({ orderId: Schema.String }),
  effect: "write",
  rejects: ["NoOrder"],
  run: ({ orderId }) => Orders.refund(orderId)
})

export const support = Agent.make("support", {
  instructions: "Refund the order that the customer names.",
  tools: [refund],
  policy: { refund: Policy.ask("money leaves the shop") },
  provide: ({ tenantId, actorId }) => Layer.succeed(CurrentUser, { tenantId, actorId })
})
