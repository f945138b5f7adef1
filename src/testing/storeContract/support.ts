import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { StoreError } from "../../contract/StoreError.js"
import type { Amounts, Append, Entry, RunRow, Service, Subscription } from "../../store/RunStore.js"

/** `tenantId` is new for each check, so checks can share a store. A failed assertion throws. */
export type Check = (store: Service, tenantId: string) => Effect.Effect<void, StoreError, Scope.Scope>
export type Checks = Readonly<Record<string, Check>>

export const uniqueName = (): string => randomUUID()

export const range = (length: number): Array<number> => Array.from({ length }, (_, at) => at)

export const entry = (sequence: number, body = `{"n":${sequence}}`): Entry => ({
  sequence,
  format: 1,
  keyId: sequence % 2 === 0 ? null : "key-1",
  hash: String(sequence).padStart(43, "h"),
  body
})

/** The first append of a run, with `length` entries (one by default). */
export const creation = (tenantId: string, runId: string, fields: Partial<RunRow> = {}): Append => {
  const row: RunRow = {
    tenantId,
    runId,
    agent: "agent",
    actorId: "actor",
    sessionId: null,
    sharedSession: false,
    status: "running",
    length: 1,
    seal: "seal",
    pending: 0,
    pendingEntries: null,
    queued: false,
    createdAt: 1_800_000_000_000,
    updatedAt: 1_800_000_000_000,
    owner: null,
    dueAt: null,
    setback: null,
    rootId: null,
    summary: null,
    restoredAt: null,
    countersignature: null,
    ...fields
  }
  return { row, expected: 0, entries: range(row.length).map((sequence) => entry(sequence)) }
}

/** The append that follows another, up to `length` (one more entry by default). */
export const following = (before: Append, fields: Partial<RunRow> = {}): Append => {
  const expected = before.row.length
  const row = { ...before.row, length: expected + 1, ...fields }
  return { row, expected, entries: range(row.length - expected).map((at) => entry(expected + at)) }
}

export const runIds = (rows: ReadonlyArray<RunRow>): Array<string> => rows.map((row) => row.runId)

export const together = <A, E>(effects: ReadonlyArray<Effect.Effect<A, E>>): Effect.Effect<Array<A>, E> =>
  Effect.all(effects, { concurrency: "unbounded" })

/** Each is another number, so that two which are mixed up show. */
export const spending: Amounts = {
  calls: 2,
  inputTokens: 900,
  cachedInputTokens: 300,
  cacheWriteTokens: 200,
  outputTokens: 80,
  reasoningTokens: 30,
  costUsd: 0.25,
  unpricedCalls: 1,
  unpricedTokens: 400
}

/** For as long as the check lasts, since a subscription spans tenants. */
export const subscribed = (store: Service, subscription: Subscription): Effect.Effect<void, StoreError, Scope.Scope> =>
  Effect.acquireRelease(store.subscribe(subscription), () => Effect.orDie(store.unsubscribe(subscription.name)))
