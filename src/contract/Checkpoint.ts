import * as Schema from "effect/Schema"
import { Count, Id } from "./Identity.js"
import { Json } from "./Json.js"

/** A place in a journal from which a run can go on. */
export const Checkpoint = Schema.Struct({
  checkpointId: Schema.String,
  tenantId: Id,
  runId: Id,
  sequence: Count,
  provider: Schema.String,
  /** What the provider gave when it last suspended. Absent after a migration, or once the run has moved past it. */
  reference: Schema.optional(Json)
})
export type Checkpoint = typeof Checkpoint.Type
