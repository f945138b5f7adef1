import { SqlClient } from "@effect/sql"
import { Effect, Schema } from "effect"
import { CurrentUser } from "./CurrentUser.js"

export const Order = Schema.Struct({ id: Schema.String, cents: Schema.Int, refundedBy: Schema.NullOr(Schema.String) })

export class NoOrder extends Schema.TaggedError<NoOrder>()("NoOrder", { message: Schema.String }) {}

const decodeOrders = Schema.decodeUnknown(Schema.Array(Order))

/** The shop's own service, which its routes and the agent's tool both use. */
export class Orders extends Effect.Service<Orders>()("shop/Orders", {
  accessors: true,
  effect: Effect.gen(function* () {
    const sql = yield* SqlClient.SqlClient
    yield* sql`CREATE TABLE IF NOT EXISTS orders (
      tenant_id text, id text, cents integer NOT NULL, refunded_by text, PRIMARY KEY (tenant_id, id)
    )`
    return {
      list: Effect.fn("Orders.list")(function* () {
        const { tenantId } = yield* CurrentUser
        return yield* decodeOrders(
          yield* sql`SELECT id, cents, refunded_by AS "refundedBy" FROM orders WHERE tenant_id = ${tenantId} ORDER BY id`
        )
      }),
      place: Effect.fn("Orders.place")(function* (id: string, cents: number) {
        const { tenantId } = yield* CurrentUser
        yield* sql`INSERT INTO orders VALUES (${tenantId}, ${id}, ${cents}) ON CONFLICT DO NOTHING`
      }),
      refund: Effect.fn("Orders.refund")(function* (id: string) {
        const { tenantId, actorId } = yield* CurrentUser
        const [refunded] = yield* sql`UPDATE orders SET refunded_by = ${actorId}
          WHERE tenant_id = ${tenantId} AND id = ${id} AND refunded_by IS NULL RETURNING cents`
        return refunded ?? (yield* new NoOrder({ message: `There is no order ${id} to refund` }))
      })
    }
  })
}) {}
