import { AssertionError } from "node:assert"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { StoreError } from "../contract/StoreError.js"
import { RunStore } from "../store/RunStore.js"
import { dispatchChecks } from "./storeContract/dispatching.js"
import { journalChecks } from "./storeContract/journal.js"
import { outboxChecks } from "./storeContract/outbox.js"
import { queryChecks } from "./storeContract/queries.js"
import { quotaChecks } from "./storeContract/quotas.js"
import { removalChecks } from "./storeContract/removal.js"
import { searchChecks } from "./storeContract/search.js"
import { sessionChecks } from "./storeContract/sessions.js"
import { uniqueName } from "./storeContract/support.js"
import { tenancyChecks } from "./storeContract/tenancy.js"
import { treeChecks } from "./storeContract/trees.js"
import { upkeepChecks } from "./storeContract/upkeep.js"
import { watchChecks } from "./storeContract/watch.js"

/** A store gave a wrong answer. The message sets it beside the right one. */
export class StoreContractViolation extends Data.TaggedError("StoreContractViolation")<{
  readonly message: string
  readonly cause: Error
}> {}

export interface StoreContractCase {
  readonly name: string
  readonly run: Effect.Effect<void, StoreContractViolation | StoreError, RunStore>
}

/** What every `RunStore` must do, for any test framework. Run the cases one at a time, on a scratch database. */
export const storeContract: ReadonlyArray<StoreContractCase> = Object.entries({
  ...journalChecks,
  ...sessionChecks,
  ...queryChecks,
  ...dispatchChecks,
  ...removalChecks,
  ...tenancyChecks,
  ...watchChecks,
  ...treeChecks,
  ...searchChecks,
  ...quotaChecks,
  ...outboxChecks,
  ...upkeepChecks
}).map(([name, check]) => ({
  name,
  run: Effect.flatMap(RunStore, (store) => check(store, uniqueName())).pipe(
    Effect.scoped,
    Effect.catchSomeDefect((cause) =>
      cause instanceof AssertionError
        ? Option.some(Effect.fail(new StoreContractViolation({ message: `${name}: ${cause.message}`, cause })))
        : Option.none()
    )
  )
}))
