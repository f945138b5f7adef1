import type { Backlog, Claim, Delivery, DeliveryKey, DeliveryOutcome, Outbox, Subscription } from "../RunStore.js"
import type { Database, Dialect, Query, Rows, Value } from "./Database.js"
import { allOf, type Bind, count, hasKey, madeStorable, query } from "./queries.js"
import { entryTypes, textOrNull, toEntry } from "./rows.js"
import { deliveries, entries, runs, subscriptions } from "./schema.js"

// A dead letter has no `due_at`. Adding 0 keeps a look at one run's deliveries off the index of all that are due.
const isLive = "due_at + 0 IS NOT NULL"

export const subscriptionValues = ({ name, kinds }: Subscription): Array<Value> => [
  name,
  kinds && JSON.stringify(kinds)
]

export const toSubscription = ([name, kinds]: Rows[number]): Subscription => ({
  name: String(name),
  kinds: JSON.parse(String(kinds))
})

export const subscribe = (subscription: Subscription): Query =>
  query(
    (bind) => `INSERT INTO ${subscriptions} (name, kinds) VALUES (${subscriptionValues(subscription).map(bind)})
      ON CONFLICT (name) DO UPDATE SET kinds = excluded.kinds RETURNING 1`
  )

export const unsubscribe = async ({ writeAll }: Database, name: string): Promise<boolean> => {
  const [dropped] = await writeAll([
    query((bind) => `DELETE FROM ${subscriptions} WHERE name = ${bind(name)} RETURNING 1`),
    query((bind) => `DELETE FROM ${deliveries} WHERE subscription = ${bind(name)} RETURNING 1`)
  ])
  return dropped?.length === 1
}

export const backlogs = async ({ read }: Database): Promise<Array<Backlog>> => {
  const counted = `SELECT COUNT(*) FROM ${deliveries} WHERE subscription = name AND due_at`
  const sql = `SELECT name, kinds, (${counted} IS NOT NULL), (${counted} IS NULL) FROM ${subscriptions} ORDER BY name`
  return (await read({ sql, values: [] })).map((values) => ({
    ...toSubscription(values),
    waiting: Number(values[2]),
    dead: Number(values[3])
  }))
}

const ofEntry = (column: string, offset = 0): string =>
  `(SELECT e.${column} FROM ${entries} e WHERE e.run = ${deliveries}.run AND e.sequence = ${deliveries}.sequence + ${offset})`

const selectDelivery = [
  ofEntry("hash", -1),
  ...Object.keys(entryTypes).map((column) => ofEntry(column)),
  "subscription, tenant_id, run_id, sequence, attempts, error"
].join(", ")

const toDelivery = (values: Rows[number]): Delivery => {
  const [subscription, tenantId, runId, sequence, attempts, error] = values.slice(-6)
  return {
    subscription: String(subscription),
    tenantId: String(tenantId),
    runId: String(runId),
    sequence: Number(sequence),
    attempts: Number(attempts),
    error: textOrNull(error),
    entry: toEntry(values),
    previousHash: textOrNull(values[0])
  }
}

type ClaimQuery = Parameters<Outbox["claimDeliveries"]>[0]

const dueHeads = (bind: Bind, { subscription, now, limit }: ClaimQuery): string =>
  `SELECT id FROM ${deliveries} d WHERE subscription = ${bind(subscription)} AND due_at <= ${bind(now)} AND (
    SELECT 1 FROM ${deliveries} WHERE run = d.run AND subscription = d.subscription AND sequence < d.sequence AND ${isLive}
    LIMIT 1) IS NULL ORDER BY due_at LIMIT ${bind(count(limit))}`

export const claim = (dialect: Dialect, request: ClaimQuery): Query =>
  query(
    (bind) => `UPDATE ${deliveries} SET due_at = ${bind(request.until)}, attempts = attempts + 1
      WHERE ${dialect.oneOf("id", `${dueHeads(bind, request)} ${dialect.lockFreeRows}`)} RETURNING ${selectDelivery}`
  )

/** An idle subscriber only reads. */
export const claimDeliveries = async (
  { dialect, read, write }: Database,
  request: ClaimQuery
): Promise<Array<Delivery>> => {
  const due = await read(query((bind) => dueHeads(bind, { ...request, limit: 1 })))
  return due.length === 0 ? [] : (await write(claim(dialect, request))).map(toDelivery)
}

const ofRun = (bind: Bind, key: DeliveryKey): string =>
  `run = (SELECT id FROM ${runs} WHERE ${hasKey(bind, key)}) AND subscription = ${bind(key.subscription)}`

const isClaimed = (bind: Bind, claim: Claim): string =>
  `${ofRun(bind, claim)} AND sequence = ${bind(claim.sequence)} AND attempts = ${bind(claim.attempts)} AND ${isLive}`

const settle = (claim: Claim, outcome: DeliveryOutcome): Query =>
  query((bind) =>
    outcome._tag === "Delivered"
      ? `DELETE FROM ${deliveries} WHERE ${ofRun(bind, claim)} AND sequence = ${bind(claim.sequence)} RETURNING 1`
      : `UPDATE ${deliveries} SET due_at = ${bind(outcome._tag === "Dead" ? null : outcome.until)},
          error = ${bind(outcome.error && madeStorable(outcome.error))} WHERE ${isClaimed(bind, claim)} RETURNING 1`
  )

/** What waits behind a delivery is put off with it, or every claim would have to pass over all that is stuck. */
const putOffRest = (claim: Claim, until: number): Query =>
  query(
    (bind) => `UPDATE ${deliveries} SET due_at = ${bind(until)}
      WHERE ${ofRun(bind, claim)} AND sequence > ${bind(claim.sequence)} AND attempts = 0 AND ${isLive}
        AND (SELECT TRUE FROM ${deliveries} WHERE ${isClaimed(bind, claim)}) RETURNING 1`
  )

const callNext = (claim: Claim): Query =>
  query(
    (bind) => `UPDATE ${deliveries} SET due_at = 0 WHERE attempts = 0 AND id = (
      SELECT id FROM ${deliveries} WHERE ${ofRun(bind, claim)} AND ${isLive} ORDER BY sequence LIMIT 1) RETURNING 1`
  )

export const settleDelivery = async (
  { writeAll }: Database,
  claim: Claim,
  outcome: DeliveryOutcome
): Promise<boolean> => {
  const rest = outcome._tag === "PutOff" ? putOffRest(claim, outcome.until) : callNext(claim)
  const [settled] = await writeAll([settle(claim, outcome), rest])
  return settled?.length === 1
}

type Letters = Parameters<Outbox["redeliver"]>[0]

const areDead = (bind: Bind, { subscription, tenantId, runId, sequence }: Letters): string =>
  allOf(
    `subscription = ${bind(subscription)} AND due_at IS NULL`,
    tenantId !== undefined && `tenant_id = ${bind(tenantId)}`,
    runId !== undefined && `run_id = ${bind(runId)}`,
    sequence !== undefined && `sequence = ${bind(sequence)}`
  )

export const deadLetters = async (
  { read }: Database,
  { subscription, tenantId, after, limit }: Parameters<Outbox["deadLetters"]>[0]
): Promise<Array<Delivery>> => {
  const page = query((bind) => {
    const filter = allOf(
      areDead(bind, { subscription, tenantId }),
      after !== undefined &&
        `(tenant_id, run_id, sequence) > (${[after.tenantId, after.runId, after.sequence].map(bind)})`
    )
    return `SELECT ${selectDelivery} FROM ${deliveries} WHERE ${filter}
      ORDER BY due_at, ${deliveries}.tenant_id, ${deliveries}.run_id, ${deliveries}.sequence LIMIT ${bind(count(limit))}`
  })
  return (await read(page)).map(toDelivery)
}

export const redeliver = (letters: Letters): Query =>
  query((bind) => `UPDATE ${deliveries} SET due_at = 0, attempts = 0 WHERE ${areDead(bind, letters)} RETURNING 1`)
