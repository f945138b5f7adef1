import { DatabaseSync } from "@photostructure/sqlite"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"

export const Refund = Schema.Struct({
  refundId: Schema.String,
  tenantId: Schema.String,
  orderId: Schema.String,
  cents: Schema.Int,
  idempotencyKey: Schema.String
})
export type Refund = typeof Refund.Type

/** Where the money moves. These ledgers pay a repeated key again, so paying once is the harness's doing. */
export interface Ledger {
  refundsOf(tenantId: string, orderId: string): Effect.Effect<ReadonlyArray<Refund>, unknown>
  /** In one atomic step: pays, unless the order's refunds would then pass the ceiling. Says whether it paid. */
  pay(refund: Refund, ceilingCents: number): Effect.Effect<boolean, unknown>
}

export const sumOf = (refunds: ReadonlyArray<Refund>): number => refunds.reduce((sum, { cents }) => sum + cents, 0)

/** A ledger in the given array. */
export const memory = (refunds: Array<Refund> = []): Ledger => {
  const refundsOf = (tenantId: string, orderId: string) =>
    refunds.filter((refund) => refund.tenantId === tenantId && refund.orderId === orderId)
  return {
    refundsOf: (tenantId, orderId) => Effect.sync(() => refundsOf(tenantId, orderId)),
    pay: (refund, ceilingCents) =>
      Effect.sync(() => {
        const fits = sumOf(refundsOf(refund.tenantId, refund.orderId)) + refund.cents <= ceilingCents
        if (fits) refunds.push(refund)
        return fits
      })
  }
}

const decodeRefunds = Schema.decodeUnknownSync(Schema.Array(Refund))

/** A ledger in a SQLite file, which outlives the process and can be shared by several. */
export const file = (filename: string): Effect.Effect<Ledger, never, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.sync(() => new DatabaseSync(filename)),
    (db) => Effect.sync(() => db.close())
  ).pipe(
    Effect.map((db) => {
      db.exec("PRAGMA busy_timeout = 10000")
      db.exec("CREATE TABLE IF NOT EXISTS refunds (refundId, tenantId, orderId, cents, idempotencyKey)")
      const ofOrder = "FROM refunds WHERE tenantId = :tenantId AND orderId = :orderId"
      const select = `SELECT * ${ofOrder} ORDER BY rowid`
      const insert = `INSERT INTO refunds SELECT :refundId, :tenantId, :orderId, :cents, :idempotencyKey
        WHERE (SELECT total(cents) ${ofOrder}) + :cents <= :ceilingCents`
      return {
        refundsOf: (tenantId, orderId) =>
          Effect.try(() => decodeRefunds(db.prepare(select).all({ tenantId, orderId }))),
        pay: (refund, ceilingCents) => Effect.try(() => db.prepare(insert).run({ ...refund, ceilingCents }).changes > 0)
      }
    })
  )
