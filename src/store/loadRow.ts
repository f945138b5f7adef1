import * as Effect from "effect/Effect"
import type { RunKey } from "../contract/Identity.js"
import type { StoreError } from "../contract/StoreError.js"
import type { RunRow, Service } from "./RunStore.js"

/** No store has a longer journal, and some take no larger number. */
export const LAST_SEQUENCE = 2 ** 31 - 1

/** A run's index row, and none of its journal. */
export const loadRow = (store: Service, key: RunKey): Effect.Effect<RunRow | undefined, StoreError> =>
  Effect.map(store.load(key, LAST_SEQUENCE), (stored) => stored?.row)
