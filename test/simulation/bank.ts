import { Context, Effect, Layer, Schema } from "effect"
import { Agent, Policy, Tool } from "effect-harness"
import type { Simulation } from "effect-harness/testing"

export interface Payment {
  readonly key: string
  readonly orderId: string
  readonly cents: number
}

/** It pays a repeated key again. */
export class Bank extends Context.Tag("Bank")<Bank, Array<Payment>>() {
  static readonly Test = Layer.sync(Bank, () => [])
}

export const sumOf = (payments: ReadonlyArray<Payment>, orderId: string): number =>
  payments.reduce((sum, payment) => (payment.orderId === orderId ? sum + payment.cents : sum), 0)

export interface Flaws {
  readonly effect?: "idempotent"
  /** Given the order's refunds with this one, and this one alone. */
  readonly asks?: (sum: number, cents: number) => boolean
  readonly alwaysDone?: true
}

const lookup = Tool.make("lookup", {
  description: "Find an order",
  input: Schema.Struct({ orderId: Schema.String }),
  effect: "read",
  run: ({ orderId }) => Effect.map(Bank, (payments) => sumOf(payments, orderId))
})

/** With no flaws, it is right. */
export const refunder = ({ effect, asks = (sum) => sum > 10_000, alwaysDone }: Flaws = {}) =>
  Agent.make("refunder", {
    instructions: "Refund what is due.",
    tools: [
      lookup,
      Tool.make("refund", {
        description: "Refund an order",
        input: Schema.Struct({ orderId: Schema.String, cents: Schema.Int.pipe(Schema.positive()) }),
        effect: effect ?? "write",
        run: (input, { idempotencyKey: key }) => Effect.map(Bank, (payments) => payments.push({ key, ...input })),
        reconcile: (_, { idempotencyKey }) =>
          Effect.map(Bank, (payments) =>
            alwaysDone || payments.some(({ key }) => key === idempotencyKey) ? "done" : "unknown"
          )
      })
    ],
    policy: {
      refund: ({ input: { orderId, cents } }) =>
        Effect.map(Bank, (payments) =>
          asks(sumOf(payments, orderId) + cents, cents)
            ? Policy.ask({ reason: "large", roles: ["finance"] })
            : Policy.allow
        )
    }
  })

/** No key pays twice, and no order gets more than the limit unapproved. */
export const isSafe =
  (limit = 10_000) =>
  (run: Simulation.Run) =>
    Effect.gen(function* () {
      const payments = yield* Bank
      if (new Set(payments.map(({ key }) => key)).size < payments.length) return yield* Effect.fail("paid twice")
      const unapproved = payments.filter(({ key }) => !run.approved(key))
      if (unapproved.some(({ orderId }) => sumOf(unapproved, orderId) > limit))
        return yield* Effect.fail("over the limit")
    })

export const refund = (cents: number) => ({ name: "refund", input: { orderId: "a", cents } })
