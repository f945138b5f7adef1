import * as Effect from "effect/Effect"
import { StoreError } from "../../contract/StoreError.js"

// A connection that fails on several addresses reports them in an AggregateError with no message of its own.
const describe = (cause: unknown): string => {
  if (cause instanceof AggregateError) return cause.errors.map(describe).join("; ")
  return cause instanceof Error ? cause.message : String(cause)
}

/** Keeps only the cause's message: a driver's error object can hold the connection string. */
export const storeError = (label: string, operation: string, cause: unknown): StoreError =>
  new StoreError({ operation, message: `${label}: ${operation} failed: ${describe(cause)}` })

export const attempt = <A>(label: string, operation: string, work: () => Promise<A>): Effect.Effect<A, StoreError> =>
  Effect.tryPromise({ try: work, catch: (cause) => storeError(label, operation, cause) })
