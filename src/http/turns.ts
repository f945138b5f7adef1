import * as Effect from "effect/Effect"

const READS_AT_ONCE = 4

export type InTurn = <A, E, R>(tenantId: string, read: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

/** A read holds a whole journal in memory, so each tenant's take turns. No tenant waits for another's. */
export const makeTurns = (): InTurn => {
  const lines = new Map<string, { readonly places: Effect.Semaphore; readers: number }>()
  return (tenantId, read) =>
    Effect.acquireUseRelease(
      Effect.sync(() => {
        const line = lines.get(tenantId) ?? { places: Effect.unsafeMakeSemaphore(READS_AT_ONCE), readers: 0 }
        line.readers++
        lines.set(tenantId, line)
        return line
      }),
      ({ places }) => places.withPermits(1)(read),
      (line) => Effect.sync(() => --line.readers === 0 && lines.delete(tenantId))
    )
}
