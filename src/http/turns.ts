import * as Effect from "effect/Effect"
import { nameOf } from "../app/dispatcher/rows.js"
import type { RunKey } from "../contract/Identity.js"
import { type InOrder, inOrder } from "../contract/inOrder.js"

const READS_AT_ONCE = 4

export type InTurn = <A, E, R>(key: RunKey, work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

const makeLines = (places: number, lineOf: (key: RunKey) => string): InTurn => {
  const lines = new Map<string, { readonly places: InOrder; users: number }>()
  return (key, work) =>
    Effect.acquireUseRelease(
      Effect.sync(() => {
        const line = lines.get(lineOf(key)) ?? { places: inOrder(places), users: 0 }
        line.users++
        lines.set(lineOf(key), line)
        return line
      }),
      (line) => line.places(work),
      (line) => Effect.sync(() => --line.users === 0 && lines.delete(lineOf(key)))
    )
}

/** Each holds a whole journal in memory, so they take turns. No tenant waits for another, and no command for a read. */
export const makeTurns = (): { readonly toRead: InTurn; readonly toCommand: InTurn } => {
  const [ofRun, ofTenant] = [makeLines(1, nameOf), makeLines(READS_AT_ONCE, ({ tenantId }) => tenantId)]
  return { toRead: (key, read) => ofRun(key, ofTenant(key, read)), toCommand: makeLines(1, nameOf) }
}
