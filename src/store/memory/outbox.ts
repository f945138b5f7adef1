import * as Effect from "effect/Effect"
import { getOrSet } from "../getOrSet.js"
import type {
  Append,
  Claim,
  Delivery,
  DeliveryKey,
  DeliveryOutcome,
  Outbox,
  StoredDelivery,
  Subscription
} from "../RunStore.js"
import { compareText, type Run, type Tables } from "./Tables.js"

type Letter = { -readonly [Field in keyof StoredDelivery]: StoredDelivery[Field] }

export interface MemoryOutbox {
  readonly service: Outbox
  readonly subscriptions: Map<string, Subscription>
  readonly queue: (run: Run, append: Append) => void
  /** Each subscription's must be added in the order of their sequences. */
  readonly add: (run: Run, delivery: StoredDelivery) => void
  readonly deliveriesOf: (run: Run) => Array<StoredDelivery>
  readonly drop: (run: Run) => void
}

type Position = Omit<DeliveryKey, "subscription">

const inOrder = (a: Position, b: Position): number =>
  compareText(a.tenantId, b.tenantId) || compareText(a.runId, b.runId) || a.sequence - b.sequence

const deliveryOf = ({ row: { tenantId, runId }, entries }: Run, { dueAt: _, ...letter }: Letter): Array<Delivery> => {
  const entry = entries[letter.sequence]
  const previousHash = entries[letter.sequence - 1]?.hash ?? null
  return entry ? [{ ...letter, tenantId, runId, entry, previousHash }] : []
}

export const makeOutbox = (tables: Tables): MemoryOutbox => {
  const subscriptions = new Map<string, Subscription>()
  /** By subscription, then by run, in the order of their sequences. */
  const letters = new Map<string, Map<Run, Array<Letter>>>()

  const add = (run: Run, delivery: StoredDelivery): void => {
    const runs = getOrSet(letters, delivery.subscription, () => new Map<Run, Array<Letter>>())
    getOrSet(runs, run, () => []).push({ ...delivery })
  }

  const queue = (run: Run, { row, entries, kinds }: Append): void => {
    for (const { name: subscription, kinds: wanted } of subscriptions.values()) {
      for (const [at, { sequence }] of entries.entries()) {
        const kind = kinds?.[at]
        if (kind === undefined || wanted?.includes(kind) === false) continue
        add(run, { subscription, sequence, attempts: 0, error: null, dueAt: row.updatedAt })
      }
    }
  }

  const claim = ({ subscription, now, until, limit }: Parameters<Outbox["claimDeliveries"]>[0]): Array<Delivery> => {
    const claimed: Array<Delivery> = []
    for (const [run, ofRun] of letters.get(subscription) ?? []) {
      if (claimed.length >= limit) break
      const first = ofRun.find(({ dueAt }) => dueAt !== null)
      if (first === undefined || Number(first.dueAt) > now) continue
      first.dueAt = until
      first.attempts++
      claimed.push(...deliveryOf(run, first))
    }
    return claimed
  }

  const settle = (claim: Claim, outcome: DeliveryOutcome): boolean => {
    const run = tables.find(claim)
    const runs = letters.get(claim.subscription)
    const ofRun = (run && runs?.get(run)) ?? []
    const letter = ofRun.find(({ sequence }) => sequence === claim.sequence)
    if (run === undefined || letter === undefined) return false
    if (outcome._tag === "Delivered") {
      ofRun.splice(ofRun.indexOf(letter), 1)
      if (ofRun.length === 0) runs?.delete(run)
      return true
    }
    if (letter.dueAt === null || letter.attempts !== claim.attempts) return false
    letter.dueAt = outcome._tag === "Dead" ? null : outcome.until
    letter.error = outcome.error
    return true
  }

  const dead = ({ subscription, tenantId, runId, sequence }: Parameters<Outbox["redeliver"]>[0]) =>
    [...(letters.get(subscription) ?? [])]
      .filter(([{ row }]) => (tenantId ?? row.tenantId) === row.tenantId && (runId ?? row.runId) === row.runId)
      .flatMap(([run, ofRun]) => ofRun.map((letter) => ({ run, letter })))
      .filter(({ letter }) => letter.dueAt === null && (sequence ?? letter.sequence) === letter.sequence)

  const service: Outbox = {
    subscribe: ({ name, kinds }) => Effect.sync(() => void subscriptions.set(name, { name, kinds })),
    unsubscribe: (name) =>
      Effect.sync(() => {
        letters.delete(name)
        return subscriptions.delete(name)
      }),
    subscriptions: Effect.sync(() =>
      [...subscriptions.values()]
        .sort((a, b) => compareText(a.name, b.name))
        .map((subscription) => {
          const all = [...(letters.get(subscription.name)?.values() ?? [])].flat()
          const waiting = all.filter(({ dueAt }) => dueAt !== null).length
          return { ...subscription, waiting, dead: all.length - waiting }
        })
    ),
    claimDeliveries: (query) => Effect.sync(() => claim(query)),
    settleDelivery: (claim, outcome) => Effect.sync(() => settle(claim, outcome)),
    deadLetters: ({ subscription, tenantId, after, limit }) =>
      Effect.sync(() =>
        dead({ subscription, tenantId })
          .flatMap(({ run, letter }) => deliveryOf(run, letter))
          .filter((letter) => after === undefined || inOrder(after, letter) < 0)
          .sort(inOrder)
          .slice(0, limit)
      ),
    redeliver: (query) =>
      Effect.sync(() => dead(query).map(({ letter }) => Object.assign(letter, { dueAt: 0, attempts: 0 })).length)
  }

  return {
    service,
    subscriptions,
    queue,
    add,
    deliveriesOf: (run) =>
      [...letters.values()].flatMap((runs) => runs.get(run) ?? []).map((letter) => ({ ...letter })),
    drop: (run) => {
      for (const runs of letters.values()) runs.delete(run)
    }
  }
}
