import * as Schema from "effect/Schema"
import { Count } from "../contract/Identity.js"

export const ContextOptions = Schema.Struct({ maxTokens: Schema.Int.pipe(Schema.positive()) }).annotations({
  parseOptions: { onExcessProperty: "error" }
})
export type ContextOptions = typeof ContextOptions.Type

/** Earlier runs of the session, which a `history.cut` leaves out. */
const Turns = Schema.Struct({
  what: Schema.Literal("turns"),
  /** The summary is up to date while a cut omits no more runs than this. */
  omittedRuns: Count,
  /** It holds only while `runs` are stored from `firstRun` to `lastRun`, so a deletion among them ends it. */
  firstRun: Schema.String,
  lastRun: Schema.String,
  runs: Count,
  /** The id of the summary that it takes further, and the runs that it adds, each with the hash of its last entry. */
  extends: Schema.optional(Schema.String),
  sources: Schema.Array(Schema.Struct({ runId: Schema.String, hash: Schema.String }))
})

/** The start of this run's own conversation. */
const Steps = Schema.Struct({
  what: Schema.Literal("steps"),
  /** How many messages after the task. */
  messages: Count,
  /** What the model is told of the run's writes, in the harness's words. */
  writes: Schema.String
})

/** A model's summary, which prompts show in place of what it covers. */
export const Compaction = Schema.Struct({
  /** The run and the step of the model call that wrote it. A later run may record it again. */
  id: Schema.String,
  summary: Schema.String,
  covers: Schema.Union(Turns, Steps)
})
export type Compaction = typeof Compaction.Type

export type TurnsSummary = Compaction & { readonly covers: typeof Turns.Type }
export type StepsSummary = Compaction & { readonly covers: typeof Steps.Type }
