import { Effect, Layer, Schema } from "effect"
import { Agent, type Budget, Policy, Provider, Quota, Tool } from "effect-harness"
import type { Simulation } from "effect-harness/testing"
import { Bank } from "./bank.js"

export const DAILY = 50_000

const daily = Quota.make("daily", { max: DAILY, per: "ever" })

/** It rejects an order that it does not know. */
export const payer = (effect: "write" | "idempotent" = "write") =>
  Agent.make("payer", {
    instructions: "Pay what you are told to.",
    tools: [
      Tool.make("refund", {
        description: "Refund an order",
        input: Schema.Struct({ orderId: Schema.String, cents: Schema.Int.pipe(Schema.positive()) }),
        effect,
        run: (input, { idempotencyKey: key }) =>
          input.orderId === "unknown"
            ? Effect.fail(new Tool.Rejected("there is no such order"))
            : Effect.map(Bank, (payments) => payments.push({ key, ...input }))
      })
    ],
    policy: {
      refund: ({ input }) =>
        input.cents <= 10_000
          ? Policy.allow
          : Policy.ask({
              reason: "large",
              roles: ["finance"],
              approvers: 2,
              editable: ["cents"],
              escalate: [{ after: "4 hours", roles: ["cfo"] }]
            })
    },
    quotas: { refund: ({ input }) => Quota.take(daily, { amount: input.cents }) }
  })

const render = Tool.waiting("render", {
  description: "Render a receipt",
  input: Schema.Struct({}),
  output: Schema.Struct({ url: Schema.String }),
  effect: "write",
  start: () => Effect.void
})

const live = Layer.effect(Provider.Provider, Effect.dieMessage("a simulation must not build a live provider"))

/** It hands off to billing, which asks, renders, and delegates to the payer. */
export const desk = (options: { effect?: "idempotent"; budget?: Budget } = {}) =>
  Agent.make("desk", {
    instructions: "Greet the customer.",
    budget: options.budget,
    guards: { input: [async (text) => !text.includes("forbidden")] },
    handoffs: [
      Agent.make("billing", {
        instructions: "Resolve billing questions.",
        tools: [Tool.askUser(), render, Agent.asTool(payer(options.effect), { description: "Pays", provider: live })],
        policy: { render: Policy.allow }
      })
    ]
  })

export const toBilling: Simulation.PlannedTurn = { calls: [{ name: "transfer_to_billing" }] }

/** A call of the payer, which makes these calls one after the other. */
export const paying = (...calls: ReadonlyArray<Simulation.PlannedCall>): Simulation.PlannedCall => ({
  name: "payer",
  input: { task: "Pay" },
  script: calls.map((call) => ({ calls: [call] }))
})
