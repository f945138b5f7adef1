import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { StoreError } from "../../contract/StoreError.js"
import type { Append, Entry, RunRow, Service } from "../../store/RunStore.js"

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
