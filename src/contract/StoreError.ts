import * as Schema from "effect/Schema"

/** The store failed. A failed append may still have committed: the run is recoverable either way. */
export class StoreError extends Schema.TaggedError<StoreError>()("StoreError", {
  operation: Schema.String,
  message: Schema.String
}) {}
