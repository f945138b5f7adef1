import { expect, it } from "@effect/vitest"
import { Effect, FastCheck } from "effect"
import { Simulation } from "effect-harness/testing"
import { support } from "../../examples/support-ops/agent.js"
import * as Ledger from "../../examples/support-ops/Ledger.js"
import { Orders } from "../../examples/support-ops/Orders.js"

const order = FastCheck.record({ orderId: FastCheck.constantFrom("1041", "1042", "1043") })
const plan = Simulation.arbitrary(support, { crashes: 3, inputs: { lookup_order: order, issue_refund: order } })

it.effect.prop(
  "no order gets over $100 back without approval, and no call pays twice",
  { plan },
  ({ plan }) =>
    Effect.gen(function* () {
      const paid: Array<Ledger.Refund> = []
      const run = yield* Simulation.run(support, plan).pipe(Effect.provide(Orders.layer(Ledger.memory(paid))))
      expect(new Set(paid.map((refund) => refund.idempotencyKey)).size).toBe(paid.length)
      const unapproved = paid.filter((refund) => !run.approved(refund.idempotencyKey))
      for (const { orderId } of unapproved)
        expect(Ledger.sumOf(unapproved.filter((refund) => refund.orderId === orderId))).toBeLessThanOrEqual(10_000)
    }),
  { fastCheck: { seed: 1 } }
)
