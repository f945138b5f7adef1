import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Tool } from "effect-harness"
import * as Ledger from "./Ledger.js"

export interface Order {
  readonly tenantId: string
  readonly orderId: string
  readonly item: string
  readonly totalCents: number
}

/** Both tenants have an order 1042, and neither can see the other's. */
export const sampleOrders: ReadonlyArray<Order> = [
  { tenantId: "acme", orderId: "1041", item: "Coffee grinder", totalCents: 4_500 },
  { tenantId: "acme", orderId: "1042", item: "Espresso machine", totalCents: 24_900 },
  { tenantId: "acme", orderId: "1043", item: "Standing desk", totalCents: 89_900 },
  { tenantId: "globex", orderId: "1042", item: "Desk lamp", totalCents: 3_900 },
  { tenantId: "globex", orderId: "2001", item: "Office chair", totalCents: 42_000 }
]

export const dollars = (cents: number): string => `$${(cents / 100).toFixed(2)}`

type Receipt = { readonly refundId: string }

export interface Service {
  find(tenantId: string, orderId: string): Effect.Effect<Omit<Order, "tenantId"> & { refundedCents: number }, unknown>
  /** Fails with `Tool.Rejected`, and pays nothing, if the order's refunds would pass its total or the limit. */
  refund(request: Omit<Ledger.Refund, "refundId">, limitCents: number): Effect.Effect<Receipt, unknown>
  /** Whether the refund with this key was paid. One that is not there may still be on its way. */
  confirm(tenantId: string, orderId: string, idempotencyKey: string): Effect.Effect<Tool.Reconciled<Receipt>, unknown>
}

const make = (ledger: Ledger.Ledger, orders: ReadonlyArray<Order>): Service => {
  const orderOf = (tenantId: string, orderId: string) =>
    Effect.fromNullable(orders.find((order) => order.tenantId === tenantId && order.orderId === orderId)).pipe(
      Effect.mapError(() => new Tool.Rejected(`there is no order ${orderId}`))
    )
  return {
    find: Effect.fnUntraced(function* (tenantId, orderId) {
      const { item, totalCents } = yield* orderOf(tenantId, orderId)
      return { orderId, item, totalCents, refundedCents: Ledger.sumOf(yield* ledger.refundsOf(tenantId, orderId)) }
    }),
    // Another run can refund this order after policy has looked at it, so the ledger checks again as it pays.
    refund: Effect.fnUntraced(function* (request, limitCents) {
      const { totalCents } = yield* orderOf(request.tenantId, request.orderId)
      const refundId = `re_${request.idempotencyKey.slice(0, 12)}`
      if (yield* ledger.pay({ ...request, refundId }, Math.min(totalCents, limitCents))) return { refundId }
      return yield* new Tool.Rejected("another refund on this order came first")
    }),
    confirm: (tenantId, orderId, idempotencyKey) =>
      Effect.map(ledger.refundsOf(tenantId, orderId), (refunds) => {
        const paid = refunds.find((refund) => refund.idempotencyKey === idempotencyKey)
        return paid ? { status: "done", output: { refundId: paid.refundId } } : "unknown"
      })
  }
}

/** The business that the agent works for: its orders and its payments. */
export class Orders extends Effect.Tag("support-ops/Orders")<Orders, Service>() {
  static readonly layer = (ledger: Ledger.Ledger, orders = sampleOrders): Layer.Layer<Orders> =>
    Layer.succeed(Orders, make(ledger, orders))

  static readonly layerMemory: Layer.Layer<Orders> = Layer.suspend(() => Orders.layer(Ledger.memory()))

  static readonly layerFile = (filename: string, orders = sampleOrders): Layer.Layer<Orders> =>
    Layer.unwrapScoped(Effect.map(Ledger.file(filename), (ledger) => Orders.layer(ledger, orders)))
}
