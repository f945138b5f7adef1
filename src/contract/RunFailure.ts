import * as Schema from "effect/Schema"
import { Json } from "./Json.js"
import { ModelFailure, ProviderFailure } from "./ModelError.js"

const violationFields = {
  reason: Schema.Literal(
    "malformed_event",
    "wrong_run",
    "wrong_sequence",
    "after_terminal",
    "missing_terminal",
    "illegal_transition"
  ),
  message: Schema.String,
  /** The offending event. Absent when the fault is that none came. */
  event: Schema.optional(Json)
}

/** An event that the state machine does not allow. */
export class LifecycleViolation extends Schema.TaggedError<LifecycleViolation>()(
  "LifecycleViolation",
  violationFields
) {}

/** Why a run failed, as plain data. */
export const RunFailure = Schema.Union(
  Schema.TaggedStruct("LifecycleViolation", violationFields),
  ModelFailure,
  ProviderFailure,
  Schema.TaggedStruct("InvalidOutput", { message: Schema.String }),
  Schema.TaggedStruct("LimitExceeded", { limit: Schema.String, message: Schema.String }),
  Schema.TaggedStruct("PriceUnknown", { message: Schema.String }),
  Schema.TaggedStruct("GuardStopped", { subject: Schema.Literal("task", "output"), message: Schema.String }),
  /** An earlier run of the session does not verify. */
  Schema.TaggedStruct("JournalCorrupt", { message: Schema.String })
)
export type RunFailure = typeof RunFailure.Type
