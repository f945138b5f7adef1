import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import { demand } from "../../contract/checks.js"
import { RunStore, type StoreError } from "../../index.js"
import type { Store } from "../Harness.js"

const isSet = (value: unknown): boolean => typeof value === "string" && value !== ""

/** Only the driver that is asked for is loaded. */
export const storeOf = (store: Store): Layer.Layer<RunStore.RunStore, StoreError> => {
  if (store === "memory") return RunStore.layerMemory
  // A variable that is not set must not leave runs in a temporary database.
  demand(
    Predicate.isRecord(store) &&
      "sqlite" in store !== "postgres" in store &&
      isSet("sqlite" in store ? store.sqlite : store.postgres),
    'store must be "memory", { sqlite: "runs.db" } or { postgres: url }'
  )
  return Layer.unwrapEffect(
    Effect.promise(async () =>
      "sqlite" in store
        ? (await import("../../store/SqliteStore.js")).layer({ ...store, filename: store.sqlite })
        : (await import("../../store/PostgresStore.js")).layer({ ...store, url: store.postgres })
    )
  )
}
